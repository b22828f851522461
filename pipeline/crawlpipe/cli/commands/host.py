"""`crawlpipe host`"""

import time
from collections.abc import Iterator
from contextlib import suppress

import click

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.cli.live_control import report_change
from crawlpipe.cli.output import print_report
from crawlpipe.cli.status_text import host_lines
from crawlpipe.model.display_text import format_duration
from crawlpipe.model.errors import UsageError
from crawlpipe.model.frontier_messages import HostCommand
from crawlpipe.model.messages import rfc3339
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.partition_time import UNTIL_CLEARED
from crawlpipe.monitoring.host_status import host_status
from crawlpipe.runtime.control.wait import confirm_message

MAX_SECONDS = 31_536_000

_FOREVER = "forever"


def _read_seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) <= MAX_SECONDS:
            return float(text)
    raise ValueError(f"{text!r} is not a number of seconds from 0 to {MAX_SECONDS:,}")


def _read_hold(text: str) -> float:
    return UNTIL_CLEARED if text == _FOREVER else _read_seconds(text)


@options.command(example="host https://a.example/page --hold 600")
@click.argument("name", type=options.HOST, metavar="HOST")
@click.option(
    "--delay", type=options.ParsedType("S", _read_seconds), help="At least this many seconds between requests."
)
@click.option(
    "--hold",
    type=options.ParsedType("[S]", _read_hold),
    is_flag=False,
    flag_value=_FOREVER,
    help="Make no request, and keep the queue: for S seconds, or until --clear.",
)
@click.option("--block", is_flag=True, help="Make no request, and end its orders as blocked_host.")
@click.option("--clear", is_flag=True, help="Remove the delay, hold and block that were set here.")
@click.option("--force", is_flag=True, help="With --clear: also lift a hold that the server asked for.")
@options.json_option
def host(
    common: options.Common,
    name: str,
    delay: float | None,
    hold: float | None,
    block: bool,
    clear: bool,
    force: bool,
    as_json: bool,
) -> None:
    """Show one host's delay, queue and latest requests; or slow, hold or block it for all crawls.

    HOST may be any URL. It stands for its registered domain, subdomains included.
    """

    async def send(context: CommandContext) -> tuple[HostCommand, bool]:
        services, pipeline, tasks = context
        until = None if hold is None else min(time.time() + hold, UNTIL_CLEARED)
        command = HostCommand(name, clear, delay, until, block, force)
        (offset,) = await pipeline.producer.publish([orders_message(command)])
        await pipeline.progress.start_following(tasks)
        return command, not services.broker_is_private and await confirm_message(pipeline, offset)

    if force and not clear:
        raise UsageError("--force lifts a hold that the server asked for, and needs --clear.")
    if HostCommand(name, clear, delay, hold, block) == HostCommand(name):
        status = run_command(common.target, "host", lambda context: host_status(context.pipeline, name, time.time()))
        return print_report(status, host_lines(status), as_json)
    command, confirmed = run_command(common.target, "control", send)
    until = command.hold_until and rfc3339(command.hold_until)
    fields = {"host": name, "clear": clear, "delay": delay, "hold_until": until, "block": block, "force": force}
    return report_change(fields, _change_lines(command, hold), confirmed, as_json)


def _change_lines(command: HostCommand, hold: float | None) -> Iterator[str]:
    if command.clear:
        yield f"{command.host} is cleared of an operator's delay, hold and block."
    if command.force:
        yield f"Any hold that {command.host} asked for is lifted. `crawlpipe audit` will show that."
    if command.delay is not None:
        yield f"{command.host} has a delay of at least {format_duration(command.delay)}."
    if hold is not None:
        yield f"{command.host} is held {'until --clear' if hold == UNTIL_CLEARED else f'for {format_duration(hold)}'}."
    if command.block:
        yield f"{command.host} is blocked until --clear."
