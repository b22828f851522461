"""`crawlpipe set`"""

from collections.abc import Collection, Sequence

import click
import orjson

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.cli.live_control import check_running_workers, confirm, report_change
from crawlpipe.inputs.config.assignments import flag_assignments
from crawlpipe.inputs.config.keys import is_crawl_setting
from crawlpipe.inputs.config.load import flatten
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import UsageError
from crawlpipe.runtime.control.update_crawl import similar_names, store_settings
from crawlpipe.runtime.logs import tell_user

_LIMIT_SECTIONS = frozenset({"scope", "hosts", "fetch"})


def _only_crawl_keys(_context: click.Context, _parameter: click.Parameter, flags: Sequence[str]) -> Sequence[str]:
    for assignment in (each for flag in flags for each in flag_assignments(flag)):
        if not is_crawl_setting(assignment.path):
            raise UsageError(
                f"{assignment.label} is a worker's own setting, which never goes to Kafka: "
                "put it in the worker's --config, and restart the worker."
            )
    return flags


@options.command(example="set news politeness.delay=2 groups.http_403=retry_later", name="set")
@click.argument("name", type=options.NAME)
@click.argument("assignments", nargs=-1, metavar="KEY=VALUE...", callback=_only_crawl_keys)
@options.json_option
def set_(common: options.Common, name: str, as_json: bool) -> None:
    """Change a crawl's settings, for all that is still queued.

    The crawl need not have seeds yet. A crawl's settings in --config are applied too.
    """

    async def change(context: CommandContext) -> tuple[Crawl, bool]:
        await context.pipeline.refresh_tables()
        if name not in (known := [crawl.name for crawl in context.pipeline.known_crawls()]):
            tell_user(f"The crawl {name} has no seeds yet. These settings wait for them.")
            if similar := similar_names(name, known):
                tell_user(f"Did you mean {' or '.join(similar)}? `crawlpipe forget {name}` undoes this.")
        stored = context.pipeline.crawls.named(name)
        if _could_reopen(context.pipeline, stored, common.changes):
            await check_running_workers(context, stored)
        (crawl,) = await store_settings(context.pipeline, [name], common.changes)
        return crawl, await confirm(context, crawl)

    if not common.changes:
        raise UsageError("Give a setting as KEY=VALUE, such as politeness.delay=2.")
    crawl, confirmed = run_command(common.target, "control", change, create=True)
    settings = flatten(crawl.settings)
    heading = f"The crawl {name} has the default settings{', except:' if settings else '.'}"
    lines = [f"  {key} = {orjson.dumps(value).decode()}" for key, value in settings.items()]
    report_change({"crawl": name, "settings": settings}, [heading, *lines], confirmed, as_json)


def _could_reopen(pipeline: Pipeline, crawl: Crawl, sections: Collection[str]) -> bool:
    """Whether a change to these sections could refresh a finished crawl, or raise a limit that cut it."""
    raises_limit = pipeline.progress.summary(crawl.id).is_cut and not _LIMIT_SECTIONS.isdisjoint(sections)
    return crawl.state == "running" and pipeline.is_finished(crawl) and (raises_limit or "refresh" in sections)
