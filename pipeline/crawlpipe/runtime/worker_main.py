"""The entry point of a worker process that the supervisor starts."""

import logging
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import msgspec

from crawlpipe.inputs.config.load import load_worker
from crawlpipe.model.display_text import escape_controls
from crawlpipe.model.errors import EXIT_USAGE, UsageError
from crawlpipe.runtime.local.data_folder import folder_holder
from crawlpipe.runtime.logs import set_up_logs, use_log_format
from crawlpipe.runtime.services import Services
from crawlpipe.runtime.shutdown import run_and_exit, run_until_signal
from crawlpipe.runtime.supervisor import WorkerLaunch
from crawlpipe.runtime.target import ClusterTarget
from crawlpipe.runtime.worker import check_settings, run_worker
from crawlpipe.topology import STAGES


def main() -> None:
    set_up_logs(logging.WARNING)
    logging.getLogger("crawlpipe.agents.fetch.restore").setLevel(logging.INFO)
    launch = msgspec.json.decode(sys.stdin.buffer.read(), type=WorkerLaunch)
    use_log_format(launch.log_format)
    target = ClusterTarget(launch.broker, Path(launch.data), launch.prefix, load_worker(bytes(launch.settings)))
    with _reporting_bad_settings(Path(launch.error_file)):
        run_until_signal(check_settings(target.settings))
        services = Services(target, ExitStack())
        services.address = target.broker or _wait_for_local_broker(target.data)
        run_until_signal(run_worker(services, STAGES))


def _wait_for_local_broker(folder: Path) -> str:
    while not ((holder := folder_holder(folder)) and holder.address):
        time.sleep(0.01)
    return holder.address


@contextmanager
def _reporting_bad_settings(error_file: Path) -> Iterator[None]:
    try:
        yield
    except UsageError as error:
        with error_file.open("a") as file:
            print(escape_controls(error), file=file)
        raise SystemExit(EXIT_USAGE) from None


if __name__ == "__main__":
    try:
        run_and_exit(main)
    except SystemExit as ending:  # Skips unloading the modules, which is slow, since the parent is waiting.
        os._exit(ending.code if isinstance(ending.code, int) else 1)
