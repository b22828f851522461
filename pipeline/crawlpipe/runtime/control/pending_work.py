"""Finds the crawls on which a new worker would work."""

from collections.abc import Collection
from contextlib import suppress

from crawlpipe.agents.admit import is_forgotten_seed
from crawlpipe.agents.passes import next_pass_at
from crawlpipe.history.log.decode import frontier_message_in, orders_in
from crawlpipe.kafka.admin.offsets import has_reached
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.seeds import parse_seed, seed_crawl
from crawlpipe.topology import ADMIT


async def unfinished_crawls(pipeline: Pipeline) -> list[Crawl]:
    """Returns the active crawls that have work. One with no counts yet has, if its orders may be in transit."""
    active = pipeline.active_crawls()
    if active and await _all_orders_checkpointed(pipeline):
        return [crawl for crawl in active if pipeline.progress.summary(crawl.id).open or pipeline.may_reopen(crawl)]
    return active


def scheduled_crawls(pipeline: Pipeline) -> list[Crawl]:
    """Returns the finished crawls for which `refresh.every` will begin a pass."""
    return [crawl for crawl in pipeline.known_crawls() if next_pass_at(pipeline, crawl) is not None]


async def reopened_crawls(pipeline: Pipeline, crawl_ids: Collection[str]) -> list[Crawl]:
    """Returns those of these crawls that have finished, but have seeds or orders that no worker has seen."""
    known = (crawl for crawl in pipeline.known_crawls() if crawl.id in crawl_ids)
    finished = [crawl for crawl in known if crawl.state == "running" and pipeline.is_finished(crawl)]
    if not finished:
        return []
    names = await crawls_with_waiting_seeds(pipeline)
    async for record in pipeline.read_from("orders", pipeline.progress.checkpointed):
        names.update(order.crawl for order in orders_in(frontier_message_in(record)))
    return [crawl for crawl in finished if crawl.name in names]


async def crawls_with_waiting_seeds(pipeline: Pipeline) -> set[str]:
    names, topic = set[str](), await pipeline.crawls.seeds_topic()
    async for record in pipeline.read_from("seeds", await pipeline.offsets.committed(ADMIT)):
        with suppress(ValueError):
            crawl = pipeline.crawls.named(seed_crawl(parse_seed(record.value or b"")))
            if not is_forgotten_seed(record, crawl, topic):
                names.add(crawl.name)
    return names


async def _all_orders_checkpointed(pipeline: Pipeline) -> bool:
    offsets = pipeline.offsets
    admitted = has_reached(await offsets.committed(ADMIT), await offsets.ends("seeds"))
    return admitted and has_reached(pipeline.progress.checkpointed, await offsets.ends("orders"))
