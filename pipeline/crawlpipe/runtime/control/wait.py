"""Waits until checkpoints include a change, or a crawl has finished. Call `Pipeline.follow_tables` first."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.admin.offsets import ByPartition, has_reached
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.progress import FrontierPosition
from crawlpipe.topology import ADMIT, FETCH

MAX_CONFIRM_SECONDS = 30.0  # Outlasts the takeover of a dead worker's partitions.
RECHECK_SECONDS = 1.0

_NO_CHECKPOINT = FrontierPosition(created_at=0.0)


async def confirm_crawl(pipeline: Pipeline, crawl: Crawl) -> bool:
    """Waits until every partition has applied this revision, or returns False if no worker fetches."""
    partitions = range(pipeline.layout.partitions["orders"])
    return await _confirm(pipeline, lambda: [n for n in partitions if _position(pipeline, n).revision < crawl.revision])


async def confirm_message(pipeline: Pipeline, place: PartitionOffset) -> bool:
    """Waits likewise until the message at this place in `orders` is applied."""
    number = place.partition
    return await _confirm(pipeline, lambda: [number] if _position(pipeline, number).offset <= place.offset else [])


def _position(pipeline: Pipeline, partition: int) -> FrontierPosition:
    return pipeline.progress.positions.get(partition, _NO_CHECKPOINT)


async def _confirm(pipeline: Pipeline, lagging: Callable[[], list[int]]) -> bool:
    deadline = asyncio.get_running_loop().time() + MAX_CONFIRM_SECONDS
    while await live_workers(pipeline.cluster, [FETCH]):
        with suppress(TimeoutError):
            await asyncio.wait_for(pipeline.progress.wait_until(lambda: not lagging()), RECHECK_SECONDS)
        if not lagging():
            return True
        if asyncio.get_running_loop().time() > deadline:
            which = ", ".join(map(str, lagging()))
            raise CrawlpipeError(f"The change is stored, but no worker has confirmed it for these partitions: {which}.")
    return False


async def wait_until_finished(pipeline: Pipeline, crawl: Crawl, ends: ByPartition, topic: str = "seeds") -> None:
    """Waits for a `finished` that covers these offsets of `seeds` or `orders`."""

    def finished() -> bool:
        last = pipeline.progress.last_events.get(crawl.id)
        if last is None or last.event != "finished" or not has_reached(dict(enumerate(last.covers[topic])), ends):
            return False
        return topic == "seeds" or pipeline.is_finished(crawl)  # A higher limit reopens a crawl with no new order.

    if topic == "seeds" and (await pipeline.crawls.seeds_topic()).recreated:
        await _wait_until_checkpointed(pipeline)  # The last `finished` may cover these offsets of the old topic.
        await wait_for_orders(pipeline, crawl, {})
    await _wait_unless_forgotten(pipeline, crawl, finished)


async def _wait_until_checkpointed(pipeline: Pipeline) -> None:
    await pipeline.offsets.wait_until_consumed(ADMIT)
    ends = await pipeline.offsets.ends("orders")
    await pipeline.progress.wait_until(lambda: has_reached(pipeline.progress.checkpointed, ends))


async def wait_for_orders(pipeline: Pipeline, crawl: Crawl, ends: ByPartition) -> None:
    """Waits until checkpoints reach these offsets of `orders`, and the crawl is finished."""

    def finished() -> bool:  # Orders that are only repeated cause no new `finished` event, so the last one may count.
        return has_reached(pipeline.progress.checkpointed, ends) and pipeline.is_finished(crawl)

    await _wait_unless_forgotten(pipeline, crawl, finished)


async def _wait_unless_forgotten(pipeline: Pipeline, crawl: Crawl, finished: Callable[[], bool]) -> None:
    while not finished():
        if pipeline.crawls.named(crawl.name).id != crawl.id:
            raise CrawlpipeError(f"The crawl {crawl.name} was forgotten before it finished.")
        with suppress(TimeoutError):
            await asyncio.wait_for(pipeline.progress.wait_until(finished), RECHECK_SECONDS)
