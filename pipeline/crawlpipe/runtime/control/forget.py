"""Forgets crawls, with the seeds that were sent for them, which the admit agent may yet read, or read again."""

import time
from collections.abc import Collection

from crawlpipe.kafka.admin.offsets import has_reached
from crawlpipe.kafka.consume.crawl_table import first_seeds_message
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl, ForgottenSeeds
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.control.pending_work import crawls_with_waiting_seeds
from crawlpipe.runtime.control.update_crawl import crawls_named, next_incarnation, no_such_crawl
from crawlpipe.runtime.control.write_crawls import update_crawls


async def forget_crawls(pipeline: Pipeline, names: Collection[str], again: bool = False) -> list[Crawl]:
    """Forgets the crawls, and returns them as stored. If one name is unknown, it raises and forgets none.

    `again` also takes a name that is forgotten already.
    """
    await pipeline.refresh_tables()
    known = dict.fromkeys(crawl.name for crawl in pipeline.known_crawls())
    forgotten = {*pipeline.crawls.crawls, *pipeline.progress.documents} if again else set()
    if unknown := [name for name in names if name not in known and name not in forgotten]:
        waiting = await crawls_with_waiting_seeds(pipeline)
        if missing := [name for name in unknown if name not in waiting]:
            nor = f" Nor is there the {crawls_named(missing[1:])}." * (len(missing) > 1)
            raise CrawlpipeError(f"{no_such_crawl(missing[0], known)}{nor}{' None was forgotten.' * (len(names) > 1)}")
    seeds = await seeds_so_far(pipeline)
    updates = await update_crawls(pipeline, names, lambda crawl: next_incarnation(crawl, seeds))
    return [update.after for update in updates.values()]


async def seeds_so_far(pipeline: Pipeline) -> ForgottenSeeds:
    """Returns all that `seeds` holds now. The id is read first, so new offsets are never taken for an old topic's."""
    id = await store_seeds_id(pipeline)
    ends, now = await pipeline.offsets.high_watermarks("seeds"), time.time()
    none_later = has_reached(await pipeline.offsets.offsets_at_time("seeds", now), ends)
    return ForgottenSeeds(id, tuple(ends.values()), now if none_later or not id else None)


async def store_seeds_id(pipeline: Pipeline) -> str:
    """Returns the id of `seeds`, and stores it if it is the first."""
    id = await pipeline.crawls.seeds_id()
    if pipeline.crawls.first_seeds_id is None:
        await pipeline.producer.publish([first_seeds_message(id)])
        await pipeline.crawls.refresh()
    return id
