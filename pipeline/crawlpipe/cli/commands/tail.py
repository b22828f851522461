"""`crawlpipe tail`"""

from typing import NoReturn

import click

from crawlpipe.cli import options
from crawlpipe.cli.terminal import show_json_lines
from crawlpipe.history.log.positions import LogPosition
from crawlpipe.kafka.consume.topic_reader import open_reader
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.groups import Group
from crawlpipe.runtime.exits import run_until_signal
from crawlpipe.runtime.services import Services, services


@click.command()
@click.argument("group", type=options.GROUP)
@click.option("--name", type=options.NAME, help="Only this crawl's results.")
@click.option("--from", "start", type=options.WHERE, default="end", help="Where to begin. Default: end.")
@click.option("--json", is_flag=True, expose_value=False, help="Accepted, and always so.")
@options.connected
def tail(given: options.Given, group: Group, name: str | None, start: LogPosition) -> None:
    """Follow a group's topic, as JSON Lines, until stopped.

    WHERE is start, end, PARTITION:OFFSET,..., an ISO 8601 time, or an age such as 6h.

    \b
    Example:
      crawlpipe tail retry-later --name news --from 10m
    """
    with services(given.target, "tail") as found:
        found.open_up()
        run_until_signal(_tail(found, group, name, start))


async def _tail(found: Services, group: Group, name: str | None, start: LogPosition) -> None:
    async with found.pipeline() as (pipeline, tasks):
        await tasks.watch(_follow(pipeline, group, name.encode() if name else None, start))


async def _follow(pipeline: Pipeline, group: Group, name: bytes | None, start: LogPosition) -> NoReturn:
    starts = await start.resolve(pipeline.offsets, group.topic, others="end")
    async with open_reader(pipeline.cluster, group.topic, starts, wait=0.5) as reader:
        while True:
            records = await reader.read(1.0)
            show_json_lines(each.value or b"" for each in records if name in (None, each.header("crawl")))
