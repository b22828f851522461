"""`crawlpipe set`"""

from collections.abc import Sequence

import click
import orjson

from crawlpipe.cli import options
from crawlpipe.cli.live_control import report, steer
from crawlpipe.cli.terminal import say
from crawlpipe.inputs.config.assignments import flag_assignments
from crawlpipe.inputs.config.keys import crawl_keys
from crawlpipe.inputs.config.load import flatten
from crawlpipe.kafka.pipeline import Pipeline, known_crawls, refresh_tables
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import UsageError
from crawlpipe.runtime.control.steer import with_changes
from crawlpipe.runtime.exits import run_until_signal
from crawlpipe.runtime.services import services


def _only_a_crawls(_context: click.Context, _parameter: click.Parameter, flags: Sequence[str]) -> Sequence[str]:
    for found in (found for flag in flags for found in flag_assignments(flag)):
        if found.path[0] not in crawl_keys().fields:
            raise UsageError(
                f"{found.label} is a worker's own setting, which never goes to Kafka: "
                "put it in the worker's --config, and restart the worker."
            )
    return flags


@click.command("set")
@click.argument("name", type=options.NAME)
@click.argument("assignments", nargs=-1, metavar="KEY=VALUE...", callback=_only_a_crawls)
@options.json_option
@options.connected
def set_(given: options.Given, name: str, as_json: bool) -> None:
    """Change a crawl's settings, for all that is still queued.

    The crawl need not have seeds yet. A crawl's settings in --config are applied too.

    \b
    Example:
      crawlpipe set news politeness.delay=2 groups.http_403=retry_later
    """

    async def change(pipeline: Pipeline) -> Crawl:
        await refresh_tables(pipeline)
        if name not in [crawl.name for crawl in known_crawls(pipeline)]:
            say(f"The crawl {name} has no seeds yet. These settings wait for them.")
        return with_changes(pipeline.crawls.named(name), given.changes)

    if not given.changes:
        raise UsageError("Give a setting as KEY=VALUE, such as politeness.delay=2.")
    with services(given.target, "control", create=True) as found:
        crawl, confirmed = run_until_signal(steer(found, change, create=True))
    settings = flatten(crawl.settings)
    heading = f"The crawl {name} has the default settings{', except:' if settings else '.'}"
    lines = [f"  {key} = {orjson.dumps(value).decode()}" for key, value in settings.items()]
    report({"crawl": name, "settings": settings}, [heading, *lines], confirmed, as_json)
