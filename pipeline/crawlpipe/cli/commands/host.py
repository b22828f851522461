"""`crawlpipe host`"""

import time
from collections.abc import Iterator

import click

from crawlpipe.cli import options
from crawlpipe.cli.live_control import report
from crawlpipe.cli.status_text import host_lines
from crawlpipe.cli.terminal import show, show_json
from crawlpipe.model.display_text import format_duration
from crawlpipe.model.frontier_messages import HostCommand
from crawlpipe.model.messages import rfc3339
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.urls import host_named
from crawlpipe.monitoring.host_status import UNTIL_CLEARED, HostStatus, host_status
from crawlpipe.runtime.control.wait import confirm_message
from crawlpipe.runtime.exits import run_until_signal
from crawlpipe.runtime.services import Services, services

MAX_SECONDS = 31_536_000

_FOREVER = "forever"


def _read_host(text: str) -> str:
    if not (name := host_named(text)):
        raise ValueError(f"{text!r} is no hostname, IP address or http URL")
    return name


def _read_seconds(text: str) -> float:
    try:
        if 0 <= float(text) <= MAX_SECONDS:
            return float(text)
    except ValueError:
        pass
    raise ValueError(f"{text!r} is not a number of seconds from 0 to {MAX_SECONDS:,}")


def _read_hold(text: str) -> float:
    return UNTIL_CLEARED if text == _FOREVER else _read_seconds(text)


@click.command()
@click.argument("name", type=options.Parsed("HOST", _read_host), metavar="HOST")
@click.option("--delay", type=options.Parsed("S", _read_seconds), help="At least this many seconds between requests.")
@click.option(
    "--hold",
    type=options.Parsed("[S]", _read_hold),
    is_flag=False,
    flag_value=_FOREVER,
    help="Make no request, and keep the queue: for S seconds, or until --clear.",
)
@click.option("--block", is_flag=True, help="Make no request, and end its orders as blocked_host.")
@click.option("--clear", is_flag=True, help="Lift the delay, hold and block that were set here.")
@options.json_option
@options.connected
def host(
    given: options.Given, name: str, delay: float | None, hold: float | None, block: bool, clear: bool, as_json: bool
) -> None:
    """Show one host's delay, queue and latest requests; or slow, hold or block it for all crawls.

    HOST may be any URL. It stands for its registered domain, subdomains included.

    \b
    Example:
      crawlpipe host https://a.example/page --hold 600
    """
    if HostCommand(name, clear, delay, hold, block) == HostCommand(name):
        with services(given.target, "host") as found:
            status = run_until_signal(_look(found, name))
        return show_json(status) if as_json else show(host_lines(status))
    with services(given.target, "control") as found:
        until = None if hold is None else min(time.time() + hold, UNTIL_CLEARED)
        command = HostCommand(name, clear, delay, until, block)
        confirmed = run_until_signal(_send(found, command))
    fields = {"host": name, "clear": clear, "delay": delay, "hold_until": until and rfc3339(until), "block": block}
    return report(dict(fields), _described(command, hold), confirmed, as_json)


async def _look(found: Services, name: str) -> HostStatus:
    async with found.pipeline() as (pipeline, tasks):
        return await tasks.watch(host_status(pipeline, name, time.time()))


async def _send(found: Services, command: HostCommand) -> bool:
    async with found.pipeline() as (pipeline, tasks):
        (place,) = await tasks.watch(pipeline.producer.publish([orders_message(command)]))
        await tasks.watch(pipeline.progress.start_following(tasks))
        return not found.alone and await tasks.watch(confirm_message(pipeline, place))


def _described(command: HostCommand, hold: float | None) -> Iterator[str]:
    if command.clear:
        yield f"{command.host} is cleared of an operator's delay, hold and block."
    if command.delay is not None:
        yield f"{command.host} has a delay of at least {format_duration(command.delay)}."
    if hold is not None:
        yield f"{command.host} is held {'until --clear' if hold == UNTIL_CLEARED else f'for {format_duration(hold)}'}."
    if command.block:
        yield f"{command.host} is blocked until --clear."
