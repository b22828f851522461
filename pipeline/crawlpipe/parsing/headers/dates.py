"""Parses dates in HTTP headers."""

import re
from datetime import UTC, datetime

MAX_DATE_LENGTH = 200

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TOKEN = re.compile(r"[0-9A-Za-z:]+")
_ZONE = re.compile(r":[0-9]{2} ?(?:GMT|UTC)?([+-])([0-9]{2}):?([0-5][0-9])\b")
_PARTS = {
    "time": re.compile(r"([0-9]{1,2}):([0-9]{1,2}):([0-9]{1,2})(?![0-9])"),
    "day": re.compile(r"[0-9]{1,2}(?![0-9])"),
    "month": re.compile("|".join(_MONTHS), re.IGNORECASE),
    "year": re.compile(r"[0-9]{2,4}(?![0-9])"),
}


def parse_date(text: str) -> float | None:
    """Returns seconds since the epoch. RFC 6265, section 5.1.1, reads all three forms of RFC 9110 and many others."""
    text = text[:MAX_DATE_LENGTH]
    if (parts := _parts_of(text)) is None:
        return None
    year, month, day = int(parts["year"][0]), _MONTHS.index(parts["month"][0].lower()) + 1, int(parts["day"][0])
    year += 2000 if year < 70 else 1900 if year < 100 else 0
    hour, minute, second = map(int, parts["time"].groups())
    try:
        moment = datetime(year, month, day, hour, minute, 59 if second == 60 else second, tzinfo=UTC)
    except ValueError:
        return None
    zone = _ZONE.search(text)
    offset = int(zone[1] + "1") * (int(zone[2]) * 3600 + int(zone[3]) * 60) if zone else 0
    return moment.timestamp() - offset


def _parts_of(text: str) -> dict[str, re.Match[str]] | None:
    parts: dict[str, re.Match[str]] = {}
    for token in _TOKEN.findall(text):
        for name, pattern in _PARTS.items():
            if name not in parts and (found := pattern.match(token)):
                parts[name] = found
                break
    return parts if len(parts) == len(_PARTS) else None
