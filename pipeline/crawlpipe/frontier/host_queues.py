"""One host's queues, one for each crawl. No step of a request takes longer for their number."""

from collections import OrderedDict
from collections.abc import Collection, Iterator, Mapping
from itertools import chain

from crawlpipe.frontier.politeness import Pace, RateLimit, pace_of, rate_limit, strictest
from crawlpipe.frontier.records import HostQueue, HostState
from crawlpipe.model.crawls import SHARED_SUFFIX, Crawl, crawl_name_of, crawl_named, is_forgotten, is_shared


class HostQueues:
    """The open queues, and those that have changed since the last checkpoint. Call `update` after each change."""

    def __init__(self, name: str, crawls: Mapping[str, Crawl], queues: Mapping[str, HostQueue]) -> None:
        self._name, self._crawls = name, crawls
        self.by_crawl = dict(sorted(queues.items(), key=lambda each: each[1].last_ended))
        self._queued: OrderedDict[str, None] = OrderedDict()  # Those with queued orders.
        self._runnable: dict[str, Pace] = {}  # Of those, the ones whose crawl may run.
        self._paces: dict[Pace, OrderedDict[str, None]] = {}  # The same, by pace.
        # Of those, the ones that do not wait for robots.txt, in round-robin order.
        self._shared: OrderedDict[str, None] = OrderedDict()
        self._own: OrderedDict[str, None] = OrderedDict()
        self.unchecked: OrderedDict[str, None] = OrderedDict()  # Their first order may be one to skip.
        self.update_all()

    @property
    def any_runnable(self) -> bool:
        return bool(self._runnable)

    @property
    def any_queued(self) -> bool:
        return bool(self._queued)

    @property
    def taking_turns(self) -> Collection[str]:
        """The ids of the crawls whose own orders may have a request."""
        return self._own

    def stricter_than(self, crawl_id: str, host: HostState) -> str | None:
        """Returns the id of the crawl whose delay applies, if that is longer than this crawl's."""
        delays = {pace.delay: next(iter(ids)) for pace, ids in self._paces.items()}
        if not self._is_present(host.last_crawl_id, [crawl_id]):
            delays.setdefault(host.last_delay, host.last_crawl_id)
        longest = max(delays, default=0.0)
        return delays[longest] if longest > self.pace_of(crawl_id).delay else None

    def in_turn(self) -> Iterator[str]:
        """Yields the ids of the crawls that may have the next request, with shared orders first."""
        return chain(self._shared, self._own)

    def to_back(self, crawl_id: str) -> None:
        if crawl_id in self._own:
            self._own.move_to_end(crawl_id)

    def update(self, crawl_id: str) -> None:
        """Takes in a change to a queue, or to its crawl's settings or state."""
        queue = self.by_crawl.get(crawl_id)
        _include(self._queued, crawl_id, queued := queue is not None and queue.queued > 0)
        runnable = queued and self._may_run(crawl_id)
        self._set_pace(crawl_id, self.pace_of(crawl_id) if runnable else None)
        rotation = self._shared if is_shared(crawl_id) else self._own
        _include(rotation, crawl_id, runnable and queue is not None and not queue.is_waiting)
        _include(self.unchecked, crawl_id, runnable)

    def update_all(self) -> None:
        for crawl_id in self.by_crawl:
            self.update(crawl_id)

    def rate_limit(self, host: HostState, also: Collection[str] = ()) -> RateLimit:
        """Returns the limit under the runnable crawls, and under those with the ids `also`."""
        paces = [*self._paces, *map(self.pace_of, also)] if also else self._paces
        return rate_limit(host, strictest(paces), self._is_present(host.last_crawl_id, also))

    def _is_present(self, crawl_id: str, also: Collection[str]) -> bool:
        return crawl_id in also or crawl_id in self._runnable or self._only_shared_orders_of(crawl_id)

    def _only_shared_orders_of(self, crawl_id: str) -> bool:
        name = crawl_name_of(crawl_id)
        return name + SHARED_SUFFIX in self._runnable and crawl_named(self._crawls, name).id == crawl_id

    def pace_of(self, crawl_id: str) -> Pace:
        return pace_of(crawl_named(self._crawls, crawl_name_of(crawl_id)).settings, self._name)

    def _may_run(self, crawl_id: str) -> bool:
        paused = crawl_named(self._crawls, crawl_name_of(crawl_id)).state == "paused"
        return is_shared(crawl_id) or not (paused or is_forgotten(self._crawls, crawl_id))

    def _set_pace(self, crawl_id: str, pace: Pace | None) -> None:
        if (old := self._runnable.pop(crawl_id, None)) is not None:
            del self._paces[old][crawl_id]
            if not self._paces[old]:
                del self._paces[old]
        if pace is not None:
            self._runnable[crawl_id] = pace
            self._paces.setdefault(pace, OrderedDict())[crawl_id] = None


def _include(ordered: OrderedDict[str, None], key: str, wanted: bool) -> None:
    if wanted:
        ordered[key] = None
    else:
        ordered.pop(key, None)
