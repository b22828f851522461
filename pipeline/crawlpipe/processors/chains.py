"""Processors, and the chains that they run in."""

import asyncio
import inspect
import logging
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, NamedTuple, TypeVar

from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome

MAX_PROCESSOR_SECONDS = 60.0  # For an async one. Nothing can interrupt a plain function.
MAX_BUSY_SECONDS = 0.001
POINT_ATTRIBUTE = "crawlpipe_point"  # The attribute in which a decorator marks a processor with its point.

Processor = Callable[[Any], Outcome | Awaitable[Outcome | None] | None]
_P = TypeVar("_P", bound=Processor)
_T = TypeVar("_T")
_R = TypeVar("_R")

log = logging.getLogger(__name__)


class Processors(NamedTuple):
    """A user's processors, by point."""

    before_fetch: Sequence[Processor] = ()
    on_response: Sequence[Processor] = ()
    on_redirect: Sequence[Processor] = ()


class Chain(NamedTuple, Generic[_T]):
    """The built-in processors of one point, and the place of the user's among them."""

    first: Sequence[Callable[[_T], Outcome | None]]
    user_view: Callable[[_T], object] | None = None  # Wraps the context for the user's processors. None skips them.
    last: Sequence[Callable[[_T], Outcome | None]] = ()

    async def run(self, context: _T, user_processors: Sequence[Processor]) -> ChainOutcome | None:
        """Returns the first outcome. A processor that raises fails this order alone."""
        stop = await _first_outcome(self.first, context)
        if stop is None and user_processors and self.user_view:
            stop = await _first_outcome(user_processors, self.user_view(context))
        return stop or await _first_outcome(self.last, context)


def before_fetch(processor: _P) -> _P:
    """Marks a function of a `Visit`. It runs before each request for a page, and may prevent it."""
    setattr(processor, POINT_ATTRIBUTE, "before_fetch")
    return processor


def on_response(processor: _P) -> _P:
    """Marks a function of a `Page`. It runs on each response for a page, whatever its status."""
    setattr(processor, POINT_ATTRIBUTE, "on_response")
    return processor


def on_redirect(processor: _P) -> _P:
    """Marks a function of a `Redirect`. It runs before a revisit order is made, and may change or refuse it."""
    setattr(processor, POINT_ATTRIBUTE, "on_redirect")
    return processor


async def handle_batch(
    handle: Callable[[_T], Awaitable[_R]], items: Sequence[_T], chain: Sequence[Processor]
) -> list[_R]:
    """Handles a batch: concurrently if a processor is async, and else one by one, yielding every 1 ms."""
    if any(map(inspect.iscoroutinefunction, chain)):
        return await asyncio.gather(*map(handle, items))
    results, yielded_at = [], time.monotonic()
    for item in items:
        results.append(await handle(item))
        if time.monotonic() - yielded_at > MAX_BUSY_SECONDS:
            await asyncio.sleep(0)
            yielded_at = time.monotonic()
    return results


def processor_error(processor: str, error: BaseException) -> ChainOutcome:
    """Logs the error, and returns the outcome that fails its order."""
    log.warning("The processor %s failed.", processor, exc_info=error)
    detail = f"{processor} raised {type(error).__name__}"
    with suppress(Exception):  # The error's `__str__` is the user's code too.
        detail = f"{detail}: {error}".removesuffix(": ")
    return ChainOutcome(Outcome("processor_error", detail=detail), processor)


def _name(processor: Processor) -> str:
    """Returns the name that results show: `module:function`, or the bare name of a built-in processor."""
    module, name = getattr(processor, "__module__", ""), getattr(processor, "__name__", type(processor).__name__)
    return name if module.startswith("crawlpipe.") else f"{module}:{name}"


async def _first_outcome(processors: Sequence[Processor], argument: object) -> ChainOutcome | None:
    for processor in processors:
        try:
            returned = processor(argument)
            if returned is not None and (outcome := await _as_outcome(returned)) is not None:
                return ChainOutcome(outcome, _name(processor))
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return processor_error(_name(processor), error)
    return None


async def _as_outcome(returned: object) -> Outcome | None:
    if not isinstance(returned, Outcome) and inspect.isawaitable(returned):
        async with asyncio.timeout(MAX_PROCESSOR_SECONDS):
            returned = await returned
    if returned is None or isinstance(returned, Outcome):
        return returned
    raise TypeError(f"a processor returns an Outcome or None, not {type(returned).__name__}")
