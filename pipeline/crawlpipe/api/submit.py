"""`crawlpipe.submit`"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from crawlpipe.api.arguments import parse_argument, parse_seeds
from crawlpipe.api.event_loop import as_crawlpipe_error, run_event_loop
from crawlpipe.api.iteration import BackgroundRun, Results
from crawlpipe.model.seeds import check_crawl_name, seed_crawl
from crawlpipe.runtime.control.submit import SeedSpool, submit_seeds
from crawlpipe.runtime.control.update_crawl import store_settings
from crawlpipe.runtime.services import Services, open_services
from crawlpipe.runtime.target import ClusterTarget


@contextmanager
def prepare_submit(
    target: ClusterTarget, changes: Mapping[str, Any], seeds: object, name: str | None
) -> Iterator[tuple[Results, int]]:
    """Checks every seed. Then yields an empty `Results` that sends them when iterated, and their number."""
    name = None if name is None else parse_argument("name", check_crawl_name, name)
    with SeedSpool(replace(seed, crawl=name or seed_crawl(seed)) for seed in parse_seeds(seeds)) as spool:

        def source(background: BackgroundRun) -> None:
            if spool.count:
                with as_crawlpipe_error(), open_services(target, "seed", create=True) as services:
                    run_event_loop(background, _submit(services, spool, changes))

        yield Results(source), spool.count


async def _submit(services: Services, seeds: SeedSpool, changes: Mapping[str, Any]) -> None:
    async with services.pipeline(create=True) as (pipeline, tasks):
        crawls = await tasks.watch(store_settings(pipeline, filter(None, seeds.crawls), changes, seeds.templates()))
        await tasks.watch(submit_seeds(pipeline, seeds, crawls))
