"""Upgrades the records of `crawls` from format 1."""

from collections.abc import Iterable

from msgspec.structs import replace

from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl, ForgottenSeeds
from crawlpipe.model.messages import VERSION_HEADER
from crawlpipe.runtime.control.forget import store_seeds_id
from crawlpipe.runtime.control.write_crawls import update_crawls
from crawlpipe.topology import ADMIT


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
        await store_seeds_id(pipeline)


async def _estimate_forgotten_seeds(pipeline: Pipeline, names: Iterable[str]) -> dict[str, ForgottenSeeds]:
    """Returns each crawl's seeds up to the first that is stamped later than its last `forgotten` event."""
    id, times, limits = await store_seeds_id(pipeline), await _forget_times(pipeline), await _safe_to_skip(pipeline)
    found = dict.fromkeys(names, ForgottenSeeds(id))
    for name in found.keys() & times.keys():
        ends = await pipeline.offsets.offsets_at_time("seeds", times[name])
        found[name] = ForgottenSeeds(id, tuple(min(ends[n], limit) for n, limit in limits.items()), times[name])
    return found


async def _forget_times(pipeline: Pipeline) -> dict[str, float]:
    events = pipeline.read_from("events", {})
    forgotten = (each async for each in events if (each.value or b"").startswith(b'{"event":"forgotten"'))
    return {(each.key or b"").decode(errors="replace"): each.time async for each in forgotten}


async def _safe_to_skip(pipeline: Pipeline) -> ByPartition:
    """Returns the first seeds that are known to be unread and come from another producer, whose clock may be wrong."""
    offsets = pipeline.offsets
    committed, limits = await offsets.committed(ADMIT), dict(await offsets.ends("seeds"))
    if committed != await offsets.starts("seeds"):  # Or else the group has no offsets, and any seed may have been read.
        async for record in pipeline.read_from("seeds", committed):
            if VERSION_HEADER not in record.headers:
                limits[record.place.partition] = min(limits[record.place.partition], record.place.offset)
    return limits
