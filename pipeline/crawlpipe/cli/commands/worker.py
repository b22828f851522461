"""`crawlpipe worker`"""

import logging
from collections.abc import Sequence
from contextlib import suppress

import click

from crawlpipe.cli import options
from crawlpipe.kafka.admin.offsets import READERS
from crawlpipe.runtime.exits import Terminated, run
from crawlpipe.runtime.services import services

STAGES = tuple(READERS.values())


def _read_stages(text: str) -> list[str]:
    stages = text.lower().replace(",", " ").split()
    if not stages or not set(stages) <= set(STAGES):
        raise ValueError(f"the stages are {', '.join(STAGES)}")
    return stages


@click.command()
@options.twinned(
    "--stages",
    type=options.Parsed("A,B", _read_stages),
    multiple=True,
    help=f"Some of {', '.join(STAGES)}. Default: all.",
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
    from crawlpipe.runtime.worker import check_settings, serve  # Faust takes a second to import.

    options.note_unused_settings(given)
    logging.getLogger("crawlpipe").setLevel(logging.INFO)
    run(check_settings(given.target.settings))
    with suppress(Terminated), services(given.target, "worker", create=True) as found:
        run(serve(found, [stage for listed in stages for stage in listed] or STAGES))
