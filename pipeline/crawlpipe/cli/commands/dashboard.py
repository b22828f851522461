"""`crawlpipe dashboard`"""

import asyncio
from contextlib import suppress
from dataclasses import replace

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.monitoring.dashboard.addresses import LOOPBACK, ListenAddress
from crawlpipe.runtime.shutdown import Terminated

DEFAULT_ADDRESS = ListenAddress(LOOPBACK, 19_080)


@options.command(example="dashboard --broker kafka:9092 --http 8080")
@options.monitoring_options
def dashboard(common: options.Common) -> None:
    """Serve a live, read-only status page until stopped. Default address: 127.0.0.1:19080."""
    target = replace(common.target, http=common.target.http or DEFAULT_ADDRESS)
    with suppress(Terminated):
        run_command(target, "dashboard", _serve)


async def _serve(context: CommandContext) -> None:
    context.services.share_broker()
    await asyncio.Future()
