"""Processors, and the chains that they run in."""

import asyncio
import inspect
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome

MAX_PROCESSOR_SECONDS = 60.0  # For an async one. Nothing can interrupt a plain function.
MAX_BUSY_SECONDS = 0.001
POINT = "crawlpipe_point"

Processor = Callable[[Any], Outcome | Awaitable[Outcome | None] | None]
Chain = Sequence[Processor]
_P = TypeVar("_P", bound=Processor)
_T = TypeVar("_T")
_R = TypeVar("_R")

log = logging.getLogger(__name__)


class Processors(NamedTuple):
    """A user's processors, by point."""

    before_fetch: Chain = ()
    on_response: Chain = ()
    on_redirect: Chain = ()


def before_fetch(processor: _P) -> _P:
    """Marks a function of a `Visit`. It runs before each request for a page, and may prevent it."""
    setattr(processor, POINT, "before_fetch")
    return processor


def on_response(processor: _P) -> _P:
    """Marks a function of a `Page`. It runs on each response for a page, whatever its status."""
    setattr(processor, POINT, "on_response")
    return processor


def on_redirect(processor: _P) -> _P:
    """Marks a function of a `Redirect`. It runs before a revisit order is made, and may change or refuse it."""
    setattr(processor, POINT, "on_redirect")
    return processor


def processor_name(processor: Processor) -> str:
    """Built-in processors go by their bare names."""
    module, name = getattr(processor, "__module__", ""), getattr(processor, "__name__", type(processor).__name__)
    return name if module.startswith("crawlpipe.") else f"{module}:{name}"


async def run_chain(chain: Chain, subject: object) -> ChainOutcome | None:
    """The first outcome. A processor that raises fails this order alone."""
    for processor in chain:
        try:
            answer = processor(subject)
            if answer is not None and (outcome := await _outcome_in(answer)) is not None:
                return ChainOutcome(outcome, processor_name(processor))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return processor_error(processor_name(processor), error)
    return None


async def run_each(handle: Callable[[_T], Awaitable[_R]], items: Sequence[_T], chain: Chain) -> list[_R]:
    """Handles a batch: all at once if a processor may wait, and else in turn, leaving the event loop its breaths."""
    if any(map(inspect.iscoroutinefunction, chain)):
        return await asyncio.gather(*map(handle, items))
    answers, breath = [], time.monotonic()
    for item in items:
        answers.append(await handle(item))
        if time.monotonic() - breath > MAX_BUSY_SECONDS:
            await asyncio.sleep(0)
            breath = time.monotonic()
    return answers


def processor_error(processor: str, error: BaseException) -> ChainOutcome:
    log.warning("The processor %s failed.", processor, exc_info=error)
    detail = f"{processor} raised {type(error).__name__}"
    with suppress(Exception):  # The error's `__str__` is the user's code too.
        detail = f"{detail}: {error}".removesuffix(": ")
    return ChainOutcome(Outcome("processor_error", detail=detail), processor)


async def _outcome_in(answer: object) -> Outcome | None:
    if not isinstance(answer, Outcome) and inspect.isawaitable(answer):
        async with asyncio.timeout(MAX_PROCESSOR_SECONDS):
            answer = await answer
    if answer is None or isinstance(answer, Outcome):
        return answer
    raise TypeError(f"a processor returns an Outcome or None, not {type(answer).__name__}")
