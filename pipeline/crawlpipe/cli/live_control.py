"""Changes a crawl's state or settings, waits for the workers to confirm the change, and reports it."""

from collections.abc import Iterable, Mapping

import click

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.cli.output import print_report
from crawlpipe.model.crawls import Crawl, CrawlState
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.control.update_crawl import existing_crawl, update_crawl, with_changes
from crawlpipe.runtime.control.wait import confirm_crawl
from crawlpipe.runtime.control.worker_setup import WorkerSetup
from crawlpipe.runtime.logs import tell_user


def state_command(verb: str, state: CrawlState, help_text: str) -> click.Command:
    """Returns the command `crawlpipe VERB NAME`, which puts a crawl into this state."""

    @options.command(example=f"{verb} news", name=verb, about=help_text)
    @click.argument("name", type=options.NAME)
    @options.json_option
    def command(common: options.Common, name: str, as_json: bool) -> None:
        confirmed = run_command(common.target, "control", lambda context: _change_state(context, name, state))
        report_change({"crawl": name, "state": state}, [f"The crawl {name} is {state}."], confirmed, as_json)

    return command


async def _change_state(context: CommandContext, name: str, state: CrawlState) -> bool:
    found = await existing_crawl(context.pipeline, name)
    if state == "running":
        await check_running_workers(context, found)

    def change(crawl: Crawl) -> Crawl:
        is_refused = crawl.id != found.id or (crawl.state, state) == ("cancelled", "paused")
        return crawl if is_refused else with_changes(crawl, {}, state)

    crawl = await update_crawl(context.pipeline, name, change)
    if crawl.id != found.id:
        raise CrawlpipeError(f"Another command has just forgotten the crawl {name}.")
    if crawl.state != state:
        raise CrawlpipeError(f"The crawl {name} is cancelled, so there is nothing to pause.")
    return await confirm(context, crawl)


async def check_running_workers(context: CommandContext, crawl: Crawl) -> None:
    """Raises CrawlpipeError if local workers would run the crawl without the addresses or processors it began with."""
    await WorkerSetup(context.services, context.pipeline, tell_user).check_others(crawl)


async def confirm(context: CommandContext, crawl: Crawl) -> bool:
    """Returns whether running workers have confirmed the stored crawl, and so every earlier change too."""
    if context.services.broker_is_private:
        return False
    await context.pipeline.progress.start_following(context.tasks)
    return await confirm_crawl(context.pipeline, crawl)


def report_change(fields: Mapping[str, object], lines: Iterable[str], confirmed: bool, as_json: bool) -> None:
    stored = "No worker is running: this is stored, and will apply when one starts."
    closing = "The workers have confirmed it." if confirmed else stored
    print_report({**fields, "confirmed": confirmed}, [*lines, closing], as_json)
