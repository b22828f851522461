"""Finds where on the topics the latest pass of each refreshed crawl began."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec

from crawlpipe.history.log.reader import LogReader
from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.messages import Record

MAX_CLOCK_SKEW_SECONDS = 300.0


class PassStart(NamedTuple):
    """Offsets on the topics for which they are known, and a time for the others."""

    time: float
    offsets: Mapping[str, Sequence[int]]

    @classmethod
    def about(cls, time: float) -> "PassStart":
        """Returns a start that allows for other machines' clocks. Seeds may be much older than their orders."""
        return cls(time - MAX_CLOCK_SKEW_SECONDS, {"seeds": ()})

    def time_on(self, topic: str) -> float:
        return 0.0 if topic in self.offsets else self.time

    def includes(self, record: Record) -> bool:
        partition, offset = record.place
        firsts = self.offsets.get(record.topic, ())
        return record.time >= self.time_on(record.topic) and (partition >= len(firsts) or offset >= firsts[partition])


class _Event(msgspec.Struct):
    event: str
    crawl: str
    refreshes: int = 0
    offsets: dict[str, list[int]] = {}


_decode_event = msgspec.json.Decoder(_Event).decode


async def pass_starts(reader: LogReader) -> dict[str, PassStart]:
    """Returns them by name. The `finished` event of the pass before tells exactly, if the topic still holds it."""
    pipeline = reader.pipeline
    passes = {name: crawl.latest_pass for name, crawl in pipeline.crawls.crawls.items() if crawl.latest_pass.number}
    starts = {name: PassStart.about(each.began) for name, each in passes.items()}
    topics = {pipeline.cluster.topic(topic): topic for topic in declared_topics()}

    def note(record: Record) -> None:
        with suppress(ValueError):
            event = _decode_event(record.value or b"")
            latest = passes.get(event.crawl)
            if latest and event.event == "finished" and event.refreshes < latest.number:
                offsets = {topics[name]: ends for name, ends in event.offsets.items() if name in topics}
                starts[event.crawl] = PassStart(max(record.time, latest.began - MAX_CLOCK_SKEW_SECONDS), offsets)

    if passes:
        await reader.for_each(await reader.retained("events"), note)
    return starts
