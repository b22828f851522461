"""Parses the Retry-After header (RFC 9110, section 10.2.3)."""

import re
from collections.abc import Sequence

from crawlpipe.parsing.headers.dates import parse_date

MAX_RETRY_AFTER = 365 * 86_400.0

_SECONDS = re.compile(r"[0-9]+(?:\.[0-9]+)?")


def parse_retry_after(values: Sequence[str], date_values: Sequence[str], now: float) -> float | None:
    """Returns the seconds to wait, or None if no value is valid. Of several, the longest wins.

    A date is measured from the response's own Date, so that a server's wrong clock does no harm.
    """
    sent = next((moment for moment in map(parse_date, date_values) if moment is not None), now)
    waits = [wait for value in values if (wait := _parse_wait(value, sent)) is not None]
    return min(max(0.0, *waits), MAX_RETRY_AFTER) if waits else None


def _parse_wait(value: str, sent: float) -> float | None:
    parts = [part.strip(" \t") for part in value.split(",")]  # A proxy may join repeated headers.
    if all(map(_SECONDS.fullmatch, parts)):
        return max(map(float, parts))
    moment = parse_date(value)
    return None if moment is None else moment - sent
