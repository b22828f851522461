"""The event loop of a background thread, and the errors that come out of it."""

import asyncio
import logging
from collections.abc import Coroutine, Iterator
from contextlib import closing, contextmanager
from typing import Any

import uvloop
from aiokafka.errors import KafkaError

from crawlpipe.api.iteration import BackgroundRun
from crawlpipe.kafka.task_group import cancel_tasks
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.shutdown import error_message

# These log many errors that they then recover from. A program that sets up logging still sees them.
for _library in ("aiokafka", "faust", "mode"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def run_event_loop(background: BackgroundRun, work: Coroutine[Any, Any, None]) -> None:
    """Runs the work on a new event loop. Unlike a command, it leaves the signals to the program."""
    with closing(uvloop.new_event_loop()) as loop:
        try:
            loop.run_until_complete(background.run(work))
        finally:
            loop.set_exception_handler(lambda *_: None)  # Tasks that a library left behind are of no interest now.
            loop.run_until_complete(cancel_tasks(*asyncio.all_tasks(loop)))


@contextmanager
def as_crawlpipe_error() -> Iterator[None]:
    try:
        yield
    except (KafkaError, OSError) as error:
        raise CrawlpipeError(error_message(error)) from error
