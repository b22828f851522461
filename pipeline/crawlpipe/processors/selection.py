"""A user's processors, and those of them that a crawl's `use` setting selects."""

from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, chain
from typing import Any

from crawlpipe.model.errors import UsageError
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome
from crawlpipe.processors.contexts import Context

POINTS = ("before_fetch", "on_response", "on_redirect")

Processor = Callable[[Any], Outcome | Awaitable[Outcome | None] | None]
Use = tuple[str, ...] | None  # None selects all.


class PointProcessors(tuple[Processor, ...]):
    """A user's processors of one point."""

    among: "Processors"
    # If it is set, a chain does not call them itself: this calls them on another thread.
    run: Callable[[Callable[[Any], object], Context], Awaitable[ChainOutcome | None]] | None = None


class Processors:
    """A user's processors, by point. `found_as` has each `module:name` under which one was loaded."""

    def __init__(
        self,
        before_fetch: Sequence[Processor] = (),
        on_response: Sequence[Processor] = (),
        on_redirect: Sequence[Processor] = (),
        *,
        found_as: Mapping[Processor, Sequence[str]] | None = None,
    ) -> None:
        points = map(PointProcessors, (before_fetch, on_response, on_redirect))
        self.before_fetch, self.on_response, self.on_redirect = points
        for point in self:
            point.among = self
        self.found_as = found_as or {}
        self.named_by = lru_cache(1024)(self._named_by)

    def __iter__(self) -> Iterator[PointProcessors]:
        return iter((self.before_fetch, self.on_response, self.on_redirect))

    def _named_by(self, name: str) -> list[Processor]:
        """Returns those that one name in `use` selects."""
        return [each for each in chain(*self) if any(name in _names_for(path) for path in self.paths_of(each))]

    def paths_of(self, processor: Processor) -> list[str]:
        """Returns each `module:function` that it goes by, first the one that the user knows best."""
        return [*self.found_as.get(processor, ()), processor_name(processor)]

    def missing(self, use: Use) -> list[str]:
        """Returns the names that select no processor, at any point."""
        return [name for name in use or () if not self.named_by(name)]


def processor_name(processor: Processor) -> str:
    """Returns the name that results show: `module:function`."""
    return f"{getattr(processor, '__module__', '')}:{getattr(processor, '__name__', type(processor).__name__)}"


def _names_for(path: str) -> set[str]:
    """Returns the names that select a `module:function`. The packages above its module are among them."""
    module, _, function = path.rpartition(":")
    return {path, f"{module}.{function}", function, *accumulate(module.split("."), "{}.{}".format)}


def select(processors: Sequence[Processor], use: Use) -> Sequence[Processor]:
    """Returns those of one point that `use` names, in the worker's order."""
    if use is None or not processors:
        return processors
    among = processors.among if isinstance(processors, PointProcessors) else Processors(processors)
    return [each for each in processors if any(each in among.named_by(name) for name in use)]


def require_processors(processors: Processors, use: Use) -> None:
    """Raises UsageError if `use` names one that is not among them. It is for callers that can never get more."""
    if missing := processors.missing(use):
        names = ", ".join(processors.paths_of(each)[0] for each in chain(*processors))
        there_is = f"the processors are {names}" if names else "no processors are given"
        raise UsageError(f"The setting `use` names {', '.join(missing)}, but {there_is}.")
