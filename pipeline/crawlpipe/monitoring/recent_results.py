"""Reads the main fields of results at known places, for the status page and `crawlpipe host`."""

from collections import OrderedDict
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from crawlpipe.history.log.reader import LogReader
from crawlpipe.kafka.consume.topic_reader import OffsetExpired
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.messages import PartitionOffset, Record

MAX_KEPT = 500


class RecentResult(msgspec.Struct, frozen=True):
    """Some of a result's fields."""

    crawl: str
    url: str
    group: str
    reason: str
    detail: str | None = None
    status: int | None = None
    title: str | None = None
    fetched_at: str | None = None
    elapsed_seconds: float | None = None
    retry_at: str | None = None


class RecentResults:
    """Reads results and keeps them, so that a list which stands still costs nothing."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._reader = LogReader(pipeline, partial=True)
        self._kept: OrderedDict[tuple[str, PartitionOffset], RecentResult | None] = OrderedDict()

    async def read(self, topic: str, places: Sequence[PartitionOffset]) -> list[RecentResult]:
        """Returns the results in the order of their places, without those that have expired or cannot be decoded."""
        found = {place: self._kept.pop((topic, place)) for place in places if (topic, place) in self._kept}
        if missing := [place for place in places if place not in found]:
            found |= await self._read(topic, missing)
        self._kept.update(((topic, place), result) for place, result in found.items())
        while len(self._kept) > MAX_KEPT:
            self._kept.popitem(last=False)
        return list(filter(None, map(found.get, places)))

    async def _read(self, topic: str, places: list[PartitionOffset]) -> dict[PartitionOffset, RecentResult | None]:
        with suppress(OffsetExpired):
            records = await self._reader.read_at(topic, places)
            return {place: _decode(records[place]) if place in records else None for place in places}
        return {}


def _decode(record: Record) -> RecentResult | None:
    try:
        return msgspec.json.decode(record.value or b"", type=RecentResult)
    except (ValueError, RecursionError):
        return None
