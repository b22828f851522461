"""Positions in a topic as users give them: `--from`, `--to` and `--before`."""

import re
import time
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from crawlpipe.kafka.admin.offsets import ByPartition, Offsets
from crawlpipe.model.errors import UsageError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AGE = re.compile(r"(\d+(?:\.\d+)?)\s*([smhdw])", re.ASCII)
_OFFSETS = re.compile(r"\d{1,9}:\d{1,18}(?:\s*,\s*\d{1,9}:\d{1,18})*", re.ASCII)

StartOrEnd = Literal["start", "end"]


@dataclass(frozen=True)
class LogPosition:
    """The topic's start or end, a time, or an offset for each of some partitions."""

    place: StartOrEnd | float | tuple[tuple[int, int], ...]

    async def resolve(self, offsets: Offsets, topic: str, others: StartOrEnd) -> ByPartition:
        """Returns an offset for every partition. Those that a list of offsets leaves out stand at `others`."""
        if isinstance(self.place, float):
            return await offsets.offsets_at_time(topic, self.place)
        edge = self.place if isinstance(self.place, str) else others
        defaults = await (offsets.starts(topic) if edge == "start" else offsets.ends(topic))
        named = {} if isinstance(self.place, str) else dict(self.place)
        if unknown := sorted(named.keys() - defaults.keys()):
            raise UsageError(f"The topic {topic} has no partition {unknown[0]}: they go from 0 to {len(defaults) - 1}.")
        ends = await offsets.ends(topic) if named else defaults
        return {**defaults, **{number: min(offset, ends[number]) for number, offset in named.items()}}

    @property
    def names_offsets(self) -> bool:
        return isinstance(self.place, tuple)


START, END = LogPosition("start"), LogPosition("end")


def parse_position(text: str) -> LogPosition:
    """Parses a position, or raises ValueError. A time without a zone is local."""
    text = text.strip()
    if text.lower() in ("start", "end"):
        return START if text.lower() == "start" else END
    if age := _AGE.fullmatch(text.lower()):
        return LogPosition(time.time() - float(age[1]) * _UNITS[age[2]])
    if _OFFSETS.fullmatch(text):
        return LogPosition(tuple((int(number), int(offset)) for number, offset in re.findall(r"(\d+):(\d+)", text)))
    try:
        return LogPosition(datetime.fromisoformat(text.upper()).timestamp())
    except (ValueError, OverflowError):
        forms = "start, end, PARTITION:OFFSET,..., an ISO 8601 time, or an age such as 6h"
        raise ValueError(f"{text!r} is none of {forms}") from None


def format_offsets(offsets: ByPartition) -> str:
    """Returns the offsets as `parse_position` reads them."""
    return ",".join(f"{partition}:{offset}" for partition, offset in sorted(offsets.items()))
