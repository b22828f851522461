"""Forgets crawls, with the seeds that were sent for them, which the admit agent may yet read, or read again."""

import time
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from crawlpipe.kafka.admin.offsets import ByPartition, has_reached
from crawlpipe.kafka.consume.crawl_table import first_seeds_message
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl, ForgottenSeeds
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.messages import VERSION_HEADER
from crawlpipe.runtime.control.pending_work import crawls_with_waiting_seeds, read_from
from crawlpipe.runtime.control.update_crawl import crawls_named, next_incarnation, no_such_crawl
from crawlpipe.runtime.control.write_crawls import update_crawls
from crawlpipe.topology import ADMIT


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
    id = await _store_seeds_id(pipeline)
    ends, now = await pipeline.offsets.high_watermarks("seeds"), time.time()
    none_later = has_reached(await pipeline.offsets.offsets_at_time("seeds", now), ends)
    return ForgottenSeeds(id, tuple(ends.values()), now if none_later or not id else None)


async def upgrade_crawls(pipeline: Pipeline) -> None:
    """Stores what format 1 does not: the id of `seeds`, and the seeds of each crawl that was forgotten."""
    await pipeline.crawls.refresh()
    old = {
        each.name: each.id for each in pipeline.crawls.crawls.values() if each.incarnation and not each.forgotten_seeds
    }
    if old:
        found = await _estimate_forgotten_seeds(pipeline, old)

        def upgrade(crawl: Crawl) -> Crawl:
            return replace(crawl, forgotten_seeds=crawl.forgotten_seeds or found[crawl.name])

        await update_crawls(pipeline, old, upgrade)
    elif pipeline.crawls.first_seeds_id is None:
        await _store_seeds_id(pipeline)


async def _store_seeds_id(pipeline: Pipeline) -> str:
    """Returns the id of `seeds`, and stores it if it is the first."""
    id = await pipeline.crawls.seeds_id()
    if pipeline.crawls.first_seeds_id is None:
        await pipeline.producer.publish([first_seeds_message(id)])
        await pipeline.crawls.refresh()
    return id


async def _estimate_forgotten_seeds(pipeline: Pipeline, names: Iterable[str]) -> dict[str, ForgottenSeeds]:
    """Returns each crawl's seeds up to the first that is stamped later than its last `forgotten` event."""
    id, times, limits = await _store_seeds_id(pipeline), await _forget_times(pipeline), await _safe_to_skip(pipeline)
    found = dict.fromkeys(names, ForgottenSeeds(id))
    for name in found.keys() & times.keys():
        ends = await pipeline.offsets.offsets_at_time("seeds", times[name])
        found[name] = ForgottenSeeds(id, tuple(min(ends[n], limit) for n, limit in limits.items()), times[name])
    return found


async def _forget_times(pipeline: Pipeline) -> dict[str, float]:
    events = read_from(pipeline, "events", {})
    forgotten = (each async for each in events if (each.value or b"").startswith(b'{"event":"forgotten"'))
    return {(each.key or b"").decode(errors="replace"): each.time async for each in forgotten}


async def _safe_to_skip(pipeline: Pipeline) -> ByPartition:
    """Returns the first seeds that are known to be unread and come from another producer, whose clock may be wrong."""
    offsets = pipeline.offsets
    committed, limits = await offsets.committed(ADMIT), dict(await offsets.ends("seeds"))
    if committed != await offsets.starts("seeds"):  # Or else the group has no offsets, and any seed may have been read.
        async for record in read_from(pipeline, "seeds", committed):
            if VERSION_HEADER not in record.headers:
                limits[record.place.partition] = min(limits[record.place.partition], record.place.offset)
    return limits
