"""`crawlpipe worker`"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from crawlpipe.cli import options
from crawlpipe.runtime.control.worker_setup import set_up_for_all_crawls
from crawlpipe.runtime.services import open_services
from crawlpipe.runtime.shutdown import Terminated, run_until_signal
from crawlpipe.topology import STAGES

STAGE_NAMES = [stage.name for stage in STAGES]
_CHOICES = ", ".join(STAGE_NAMES)


def _read_stages(text: str) -> list[str]:
    stages = text.lower().replace(",", " ").split()
    if not stages or not set(stages) <= set(STAGE_NAMES):
        raise ValueError(f"the stages are {_CHOICES}")
    return stages


@options.command(example="worker --broker kafka:9092 --stages classify,redirect")
@options.env_option(
    "--stages", type=options.ParsedType("A,B", _read_stages), multiple=True, help=f"Some of {_CHOICES}. Default: all."
)
@options.network_option
@options.monitoring_options
@options.set_option
def worker(common: options.Common, stages: Sequence[list[str]]) -> None:
    """Run one worker process until stopped. Its local store is under --data."""
    from crawlpipe.runtime.worker import check_settings, run_worker  # Faust takes a second to import.

    options.warn_of_crawl_settings(common)
    logging.getLogger("crawlpipe").setLevel(logging.INFO)
    run_until_signal(check_settings(common.target.settings))
    wanted = {name for listed in stages for name in listed} or STAGE_NAMES
    with suppress(Terminated), open_services(common.target, "worker", create=True) as services:
        services.fit_to_disk(1)
        services.on_connect = partial(set_up_for_all_crawls, services)
        run_until_signal(run_worker(services, [stage for stage in STAGES if stage.name in wanted]))
