"""Processors, and the chains that they run in."""

import asyncio
import inspect
import logging
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

from crawlpipe.model.groups import Group
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome
from crawlpipe.processors.contexts import Context
from crawlpipe.processors.selection import PointProcessors, Use, processor_name, select
from crawlpipe.processors.selection import Processor as Processor
from crawlpipe.processors.selection import Processors as Processors

MAX_PROCESSOR_SECONDS = 60.0  # For an async one outside a worker, as in a replay. A worker has `classify.timeout`.
MAX_BUSY_SECONDS = 0.001
POINT_ATTRIBUTE = "crawlpipe_point"  # The attribute in which a decorator marks a processor with its point.
MISSING_REASON = "processor_missing"
MISSING_RETRY_SECONDS = 30.0

_P = TypeVar("_P", bound=Processor)
_C = TypeVar("_C", bound=Context)
_T = TypeVar("_T")
_R = TypeVar("_R")

log = logging.getLogger(__name__)


class Chain(NamedTuple, Generic[_C]):
    """The built-in processors of one point, and the place of the user's among them."""

    first: Sequence[Callable[[_C], Outcome | None]]
    user_view: Callable[[_C], object] | None = None  # Wraps the context for the user's processors. None skips them.
    last: Sequence[Callable[[_C], Outcome | None]] = ()

    async def run(self, context: _C, user_processors: Sequence[Processor]) -> ChainOutcome | None:
        """Returns the first outcome. A processor that raises fails this order alone."""
        return call_built_ins(self.first, context) or await self.run_rest(context, user_processors)

    async def run_rest(self, context: _C, user_processors: Sequence[Processor]) -> ChainOutcome | None:
        """Runs what follows the `first` processors."""
        stop = await _run_users(user_processors, self.user_view, context) if self.user_view else None
        return stop or call_built_ins(self.last, context)


async def _run_users(processors: Sequence[Processor], view: Callable[[_C], object], context: _C) -> ChainOutcome | None:
    use = context.settings.use
    if (stop := _stop_if_missing(processors, use)) or not select(processors, use):
        return stop
    if isinstance(processors, PointProcessors) and processors.run:
        return await processors.run(view, context)
    return await call_processors(processors, view, context, seconds=MAX_PROCESSOR_SECONDS)


def _stop_if_missing(processors: Sequence[Processor], use: Use) -> ChainOutcome | None:
    """Puts the order off if a name selects nothing, since no page may be judged without that processor."""
    if not (use and isinstance(processors, PointProcessors) and (missing := processors.among.missing(use))):
        return None
    detail = f"The crawl's `use` names {', '.join(missing)}, which this worker lacks."
    return ChainOutcome(Outcome(MISSING_REASON, Group.RETRY_LATER, detail, MISSING_RETRY_SECONDS), "use")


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


def call_built_ins(processors: Sequence[Callable[[_C], Outcome | None]], context: _C) -> ChainOutcome | None:
    """Returns the first outcome of built-in processors. Results show their bare names."""
    for processor in processors:
        try:
            if outcome := processor(context):
                return ChainOutcome(outcome, processor.__name__)
        except MemoryError:
            return ChainOutcome(Outcome("too_complex", detail="Parsing it took too much memory."), processor.__name__)
        except Exception as error:
            return processor_error(processor.__name__, error)
    return None


async def call_processors(
    processors: Sequence[Processor],
    view: Callable[[_C], object],
    context: _C,
    on_call: Callable[[str], None] = lambda name: None,
    seconds: float | None = None,
) -> ChainOutcome | None:
    """Returns the first outcome of those that the crawl uses, and seals the context. `seconds` limits an async one."""
    use = context.settings.use
    if stop := _stop_if_missing(processors, use):  # A child process loads the files anew, and they may have changed.
        return stop
    stop = await _first_outcome(select(processors, use), view(context), on_call, seconds)
    try:
        context.seal()
    except Exception as error:
        if stop is None or stop.outcome.reason != "processor_error":
            return processor_error(context.OUTPUT, error)
    return stop


async def _first_outcome(
    processors: Sequence[Processor], view: object, on_call: Callable[[str], None], seconds: float | None
) -> ChainOutcome | None:
    for processor in processors:
        on_call(name := processor_name(processor))
        try:
            returned = processor(view)
            if returned is not None and (outcome := await _as_outcome(returned, seconds)) is not None:
                return ChainOutcome(outcome, name)
        except BaseException as error:
            if _stops_the_caller(error):
                raise
            return processor_error(name, error)
    return None


def _stops_the_caller(error: BaseException) -> bool:
    """Whether the error is Ctrl-C or the task's cancellation, and not the processor's own doing."""
    if isinstance(error, KeyboardInterrupt):
        return threading.current_thread() is threading.main_thread()
    return isinstance(error, GeneratorExit) or bool((task := asyncio.current_task()) and task.cancelling())


async def _as_outcome(returned: object, seconds: float | None) -> Outcome | None:
    if not isinstance(returned, Outcome) and inspect.isawaitable(returned):
        async with asyncio.timeout(seconds):
            returned = await returned
    if returned is None or type(returned) is Outcome:
        return returned
    if isinstance(returned, Outcome):  # A subclass may have fields that no message can carry.
        return Outcome(*(getattr(returned, name) for name in Outcome.__struct_fields__))
    advice = ": give a record to page.emit" if isinstance(returned, Iterator | AsyncIterator | dict) else ""
    raise TypeError(f"a processor returns an Outcome or None, not {type(returned).__name__}{advice}")
