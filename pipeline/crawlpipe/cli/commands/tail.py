"""`crawlpipe tail`"""

import sys
from typing import NoReturn

import click

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.history.export.jsonl_rows import write_json_lines
from crawlpipe.history.log.positions import LogPosition
from crawlpipe.kafka.consume.topic_reader import open_reader
from crawlpipe.model.groups import Group


@options.command(example="tail retry-later --name news --from 10m")
@click.argument("group", type=options.GROUP)
@click.option("--name", type=options.NAME, help="Only this crawl's results.")
@click.option("--from", "start", type=options.POSITION, default="end", help="Where to begin. Default: end.")
@click.option("--json", is_flag=True, expose_value=False, help="Has no effect: the output is always JSON.")
def tail(common: options.Common, group: Group, name: str | None, start: LogPosition) -> None:
    """Follow a group's topic, as JSON Lines, until stopped.

    WHERE is start, end, PARTITION:OFFSET,..., an ISO 8601 time, or an age such as 6h.
    """
    run_command(common.target, "tail", lambda context: _tail(context, group, name.encode() if name else None, start))


async def _tail(context: CommandContext, group: Group, name: bytes | None, start: LogPosition) -> NoReturn:
    services, pipeline, _ = context
    services.share_broker()
    starts = await start.resolve(pipeline.offsets, group.topic, others="end")
    async with open_reader(pipeline.cluster, group.topic, starts, wait=0.5) as reader:
        while True:
            records = await reader.read(1.0)
            wanted = (each.value or b"" for each in records if name in (None, each.header("crawl")))
            write_json_lines(sys.stdout.buffer, wanted)
            sys.stdout.buffer.flush()
