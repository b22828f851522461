"""Changes a crawl's state or settings, waits for the workers to confirm the change, and reports it."""

from collections.abc import Iterable, Mapping

import click
from msgspec.structs import replace

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.cli.output import print_report
from crawlpipe.model.crawls import Crawl, CrawlState
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.control.update_crawl import existing_crawl, next_incarnation, store_crawl
from crawlpipe.runtime.control.wait import confirm_crawl


def state_command(verb: str, state: CrawlState, help_text: str) -> click.Command:
    """Returns the command `crawlpipe VERB NAME`, which puts a crawl into this state."""

    @options.command(example=f"{verb} news", name=verb, about=help_text)
    @click.argument("name", type=options.NAME)
    @options.json_option
    def command(common: options.Common, name: str, as_json: bool) -> None:
        _, confirmed = run_command(common.target, "control", lambda context: _change_state(context, name, state))
        report_change({"crawl": name, "state": state}, [f"The crawl {name} is {state}."], confirmed, as_json)

    return command


async def _change_state(context: CommandContext, name: str, state: CrawlState) -> tuple[Crawl, bool]:
    crawl = await existing_crawl(context.pipeline, name)
    if (crawl.state, state) == ("cancelled", "paused"):
        raise CrawlpipeError(f"The crawl {name} is cancelled, so there is nothing to pause.")
    changed = next_incarnation(crawl) if state == "forgotten" else replace(crawl, state=state)
    return await store_and_confirm(context, changed)


async def store_and_confirm(context: CommandContext, crawl: Crawl) -> tuple[Crawl, bool]:
    """Returns the crawl as stored, and whether running workers have confirmed it."""
    await context.pipeline.progress.start_following(context.tasks)
    crawl = await store_crawl(context.pipeline, crawl)
    return crawl, not context.services.broker_is_private and await confirm_crawl(context.pipeline, crawl)


def report_change(fields: Mapping[str, object], lines: Iterable[str], confirmed: bool, as_json: bool) -> None:
    stored = "No worker is running: this is stored, and will apply when one starts."
    closing = "The workers have confirmed it." if confirmed else stored
    print_report({**fields, "confirmed": confirmed}, [*lines, closing], as_json)
