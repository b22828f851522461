"""What `renders` says of the jobs on one worker's partitions: their resources' answers, and which are done."""

import asyncio
from collections import OrderedDict, defaultdict
from collections.abc import Collection
from contextlib import suppress
from typing import NoReturn

from crawlpipe.kafka.admin.offsets import has_reached
from crawlpipe.kafka.consume.topic_reader import open_reader
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.renders_topic import RenderDone, RendersMessage, ResourceAnswer, decode_renders
from crawlpipe.model.stages import Stage

MAX_DONE_JOBS = 200_000  # An older one would be rendered again after a crash, and its second verdict ignored.


class Answers:
    """It has a reader of its own, since the agent's consumer stops polling while it holds too many jobs."""

    def __init__(self) -> None:
        self._by_job: defaultdict[str, dict[str, ResourceAnswer]] = defaultdict(dict)  # And then by `ask`.
        self._done: OrderedDict[str, None] = OrderedDict()
        self._changed, self.caught_up = asyncio.Event(), asyncio.Event()

    async def follow(self, pipeline: Pipeline, stage: Stage, partitions: Collection[int]) -> NoReturn:
        """Reads from the oldest job that may be unfinished, and so has the answers that the last owner got."""
        committed, ends = await pipeline.offsets.committed(stage), await pipeline.offsets.ends(stage.reads)
        starts, ends = ({number: offsets[number] for number in partitions} for offsets in (committed, ends))
        async with open_reader(pipeline.cluster, stage.reads, starts) as reader:
            while True:
                if has_reached(reader.positions, ends):
                    self.caught_up.set()
                for record in await reader.read(5.0):
                    with suppress(ValueError):  # The agent rejects it.
                        self.add(decode_renders(record.value))

    def add(self, message: RendersMessage) -> None:
        if isinstance(message, RenderDone):
            self._by_job.pop(message.job, None)
            self._done[message.job] = None
            if len(self._done) > MAX_DONE_JOBS:
                self._done.popitem(last=False)
        elif isinstance(message, ResourceAnswer) and not self.is_done(message.job):
            self._by_job[message.job].setdefault(message.ask, message)
        self._changed.set()
        self._changed = asyncio.Event()

    def is_done(self, job: str) -> bool:
        return job in self._done

    def known(self, job: str, ask: str) -> ResourceAnswer | None:
        return self._by_job.get(job, {}).get(ask)

    async def wait_for(self, job: str, ask: str) -> ResourceAnswer:
        while (answer := self.known(job, ask)) is None:
            await self._changed.wait()
        return answer
