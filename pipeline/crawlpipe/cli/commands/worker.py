"""`crawlpipe worker`"""

import logging
from collections.abc import Sequence
from contextlib import suppress

import click

from crawlpipe.cli import options
from crawlpipe.runtime.exits import Terminated, run_until_signal
from crawlpipe.runtime.services import services
from crawlpipe.topology import STAGES

STAGE_NAMES = [stage.name for stage in STAGES]


def _read_stages(text: str) -> list[str]:
    stages = text.lower().replace(",", " ").split()
    if not stages or not set(stages) <= set(STAGE_NAMES):
        raise ValueError(f"the stages are {', '.join(STAGE_NAMES)}")
    return stages


@click.command()
@options.twinned(
    "--stages",
    type=options.Parsed("A,B", _read_stages),
    multiple=True,
    help=f"Some of {', '.join(STAGE_NAMES)}. Default: all.",
)
@options.network_option
@options.http_option
@options.set_option
@options.connected
def worker(given: options.Given, stages: Sequence[list[str]]) -> None:
    """Run one worker process until stopped. Its local store is under --data.

    \b
    Example:
      crawlpipe worker --broker kafka:9092 --stages classify,redirect
    """
    from crawlpipe.runtime.worker import check_settings, run_worker  # Faust takes a second to import.

    options.note_unused_settings(given)
    logging.getLogger("crawlpipe").setLevel(logging.INFO)
    run_until_signal(check_settings(given.target.settings))
    wanted = {name for listed in stages for name in listed} or STAGE_NAMES
    with suppress(Terminated), services(given.target, "worker", create=True) as found:
        run_until_signal(run_worker(found, [stage for stage in STAGES if stage.name in wanted]))
