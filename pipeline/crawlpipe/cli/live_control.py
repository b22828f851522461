"""What the commands of live control share: make a change, wait for the workers, and say how it went."""

from collections.abc import Awaitable, Callable, Iterable

from msgspec.structs import replace

from crawlpipe.cli.terminal import show, show_json
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl, CrawlState
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.control.steer import existing_crawl, store_crawl
from crawlpipe.runtime.control.wait import confirm_crawl
from crawlpipe.runtime.exits import run_until_signal
from crawlpipe.runtime.services import Services, Target, services

Change = Callable[[Pipeline], Awaitable[Crawl]]


def change_state(target: Target, name: str, state: CrawlState, as_json: bool) -> None:
    async def change(pipeline: Pipeline) -> Crawl:
        crawl = await existing_crawl(pipeline, name)
        if (crawl.state, state) == ("cancelled", "paused"):
            raise CrawlpipeError(f"The crawl {name} is cancelled, so there is nothing to pause.")
        return replace(crawl, state=state)

    with services(target, "control") as found:
        _, confirmed = run_until_signal(steer(found, change))
    report({"crawl": name, "state": state}, [f"The crawl {name} is {state}."], confirmed, as_json)


async def steer(found: Services, change: Change, create: bool = False) -> tuple[Crawl, bool]:
    """The crawl as stored, and whether running workers have confirmed it."""
    async with found.pipeline(create) as (pipeline, tasks):
        await tasks.watch(pipeline.progress.start_following(tasks))
        crawl = await tasks.watch(store_crawl(pipeline, await tasks.watch(change(pipeline))))
        return crawl, not found.alone and await tasks.watch(confirm_crawl(pipeline, crawl))


def report(fields: dict[str, object], lines: Iterable[str], confirmed: bool, as_json: bool) -> None:
    stored = "No worker is running: this is stored, and will apply when one starts."
    closing = "The workers have confirmed it." if confirmed else stored
    show_json(fields | {"confirmed": confirmed}) if as_json else show([*lines, closing])
