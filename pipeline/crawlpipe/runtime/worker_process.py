"""A worker that `crawl` or `up` has started."""

import logging
import os
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import msgspec

from crawlpipe.inputs.config.load import load_worker
from crawlpipe.model.display_text import escape_controls
from crawlpipe.model.errors import WRONG_USAGE, UsageError
from crawlpipe.runtime.exits import exit_after, run_until_signal
from crawlpipe.runtime.local.data_folder import folder_holder
from crawlpipe.runtime.logs import set_up_logs, use_log_format
from crawlpipe.runtime.services import Services, Target
from crawlpipe.runtime.supervisor import WorkerLaunch
from crawlpipe.runtime.worker import check_settings, run_worker
from crawlpipe.topology import STAGES


def work() -> None:
    set_up_logs(logging.WARNING)
    logging.getLogger("crawlpipe.agents.fetch.restore").setLevel(logging.INFO)
    orders = msgspec.json.decode(sys.stdin.buffer.read(), type=WorkerLaunch)
    use_log_format(orders.log_format)
    target = Target(orders.broker, Path(orders.data), orders.prefix, load_worker(bytes(orders.settings)))
    _check(target, Path(orders.refusals))
    found = Services(target, ExitStack())
    while not found.address:
        holder = folder_holder(target.data)
        found.address = (holder and holder.address) or ""
        time.sleep(0 if found.address else 0.01)
    run_until_signal(run_worker(found, STAGES))


def _check(target: Target, refusals: Path) -> None:
    try:
        run_until_signal(check_settings(target.settings))
    except UsageError as error:
        with refusals.open("a") as file:
            print(escape_controls(error), file=file)
        raise SystemExit(WRONG_USAGE) from None


if __name__ == "__main__":
    try:
        exit_after(work)
    except SystemExit as ending:  # Its parent is waiting, and to unload the modules takes longer than all else.
        os._exit(ending.code if isinstance(ending.code, int) else 1)
