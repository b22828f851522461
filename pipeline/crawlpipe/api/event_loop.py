"""What runs on a relay's thread: an event loop, and the faults that come out of it."""

import asyncio
import logging
from collections.abc import Coroutine, Iterator
from contextlib import closing, contextmanager
from typing import Any

import uvloop
from aiokafka.errors import KafkaError

from crawlpipe.api.iteration import Relay
from crawlpipe.kafka.task_group import cancel_tasks
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.exits import error_message

# These report, as errors, much that they then mend. A program that sets up logging still sees it.
for _library in ("aiokafka", "faust", "mode"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


def run(relay: Relay, work: Coroutine[Any, Any, None]) -> None:
    """Unlike a command, it leaves the signals to the program."""
    with closing(uvloop.new_event_loop()) as loop:
        try:
            loop.run_until_complete(relay.run(work))
        finally:
            loop.set_exception_handler(lambda *_: None)  # Tasks that a library left behind are of no interest now.
            loop.run_until_complete(cancel_tasks(*asyncio.all_tasks(loop)))


@contextmanager
def one_kind_of_error() -> Iterator[None]:
    try:
        yield
    except (KafkaError, OSError) as error:
        raise CrawlpipeError(error_message(error)) from error
