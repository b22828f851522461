"""How a process ends: stop signals, exit codes, and one sentence for an error that the user can fix."""

import asyncio
import errno
import logging
import os
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

import uvloop
from aiokafka.errors import KafkaError

from crawlpipe.model.errors import EXIT_USAGE, CrawlpipeError, UsageError
from crawlpipe.runtime.logs import tell_user

FAILED, CHECK_FAILED, INTERRUPTED = 1, 3, 130  # CHECK_FAILED: --fail-on matched, or an audit found a breach.

_T = TypeVar("_T")


class Terminated(KeyboardInterrupt):
    """SIGTERM or SIGHUP, which stop a command as Ctrl-C does."""


def run_until_signal(work: Coroutine[Any, Any, _T]) -> _T:
    """Runs the work on uvloop. A stop signal cancels it, and is then raised as KeyboardInterrupt or Terminated."""
    loop, received = uvloop.new_event_loop(), list[int]()
    task = loop.create_task(work)

    def interrupt(number: int, _: object) -> None:
        if not received:
            loop.call_soon_threadsafe(task.cancel)
        received.append(number)

    previous_handlers = {number: signal.signal(number, interrupt) for number in _stop_signals()}
    try:
        return loop.run_until_complete(task)
    except (asyncio.CancelledError, Exception):
        if not received:
            raise
        raise (KeyboardInterrupt if received[0] == signal.SIGINT else Terminated) from None
    finally:
        loop.set_exception_handler(lambda *_: None)  # Tasks that a library left behind are of no interest now.
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)


def run_and_exit(command: Callable[[], int | None]) -> NoReturn:
    """Runs the command, reports any expected error, and exits with the matching code."""
    for number in _stop_signals():
        signal.signal(number, _raise_interrupt)
    code = _exit_code(command)
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python reports a closed pipe again.
    sys.exit(code)


def _exit_code(command: Callable[[], int | None]) -> int:
    try:
        return command() or 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        return 0
    except (CrawlpipeError, KafkaError, OSError) as error:
        with suppress(OSError):
            tell_user(f"crawlpipe: {error_message(error)}", logging.ERROR)
        return EXIT_USAGE if isinstance(error, UsageError) else FAILED


def error_message(error: Exception) -> str:
    if isinstance(error, KafkaError):
        return f"Kafka refused or failed: {str(error).rstrip('.')}."
    if isinstance(error, OSError):
        cause = "The disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else error.strerror or repr(error)
        return f"{cause}: {error.filename}." if error.filename else f"{cause}."
    return str(error)


def _stop_signals() -> list[signal.Signals]:
    hangup = [] if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN else [signal.SIGHUP]  # Ignored under nohup.
    return [signal.SIGINT, signal.SIGTERM, *hangup]


def _raise_interrupt(number: int, _: object) -> NoReturn:
    raise KeyboardInterrupt if number == signal.SIGINT else Terminated
