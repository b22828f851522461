"""`crawlpipe dashboard`"""

import asyncio
from contextlib import suppress
from dataclasses import replace

import click

from crawlpipe.cli import options
from crawlpipe.monitoring.dashboard.addresses import LOOPBACK, ListenAddress
from crawlpipe.runtime.exits import Terminated, run_until_signal
from crawlpipe.runtime.services import Services, services

DEFAULT_ADDRESS = ListenAddress(LOOPBACK, 19_080)


@click.command()
@options.http_option
@options.connected
def dashboard(given: options.Given) -> None:
    """Serve a live, read-only status page until stopped. Default address: 127.0.0.1:19080.

    \b
    Example:
      crawlpipe dashboard --broker kafka:9092 --http 8080
    """
    target = replace(given.target, http=given.target.http or DEFAULT_ADDRESS)
    with suppress(Terminated), services(target, "dashboard") as found:
        found.open_up()
        run_until_signal(_serve(found))


async def _serve(found: Services) -> None:
    async with found.pipeline() as (_, tasks):
        await tasks.watch(asyncio.Future())
