"""What a parked order waits for. There are three kinds of prerequisite, and only this module tells them apart.

A page of the same crawl is met when its order is done. An origin's robots.txt is shared by all crawls, and its
redirects may end on another partition, so it is met when its result arrives through `orders`. A feature's
stage is never met: it gives the order's next verdict itself.
"""

from functools import lru_cache

from crawlpipe.frontier.keys import key_for
from crawlpipe.frontier.records import OrderState, decode_host_record
from crawlpipe.frontier.store import Store
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.features import FEATURES, features_of
from crawlpipe.model.frontier_messages import PrerequisiteResult, RobotsResult
from crawlpipe.model.orders import Order


def awaited_stage(crawl: Crawl, feature: str) -> str | None:
    """Returns the name to park an order on for a feature's stage. None if the crawl no longer asks for that."""
    return _stage_name(crawl, feature) if feature in features_of(crawl.settings) else None


def given_up_stages(crawl: Crawl) -> list[str]:
    """Returns the names on which no order may stay parked, since no worker need run those stages now."""
    return [_stage_name(crawl, feature) for feature in FEATURES if not awaited_stage(crawl, feature)]


def _stage_name(crawl: Crawl, feature: str) -> str:
    return f"{crawl.id} stage {feature}"


class Prerequisites:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._robots = lru_cache(maxsize=64)(self._read_robots)

    def awaited(self, prerequisite: Order, first_key: str) -> str | None:
        """Returns the name to park its waiters on: an origin, or an entry's key. None if it is already met."""
        if target := prerequisite.robots_target:
            return None if self._has_robots(target.origin, target.generation) else target.origin
        key = key_for(self._store, prerequisite, first_key)
        entry = self._store.entry(key)
        return None if entry and entry.state is OrderState.DONE else key

    def save(self, result: PrerequisiteResult) -> PrerequisiteResult | None:
        """Stores a shared prerequisite's result. Returns what now applies to its origin, if the result is new."""
        if self._has_robots(result.origin, result.generation):
            return None
        result = result.after(self._robots(result.origin))
        self._store.put_record("hosts", result.origin, result)
        self._robots.cache_clear()
        return result

    def delete(self, origin: str) -> None:
        self._store.put_record("hosts", origin, None)
        self._robots.cache_clear()

    def result_for(self, order: Order) -> PrerequisiteResult | None:
        """Returns the latest shared result that applies to the order."""
        return self._robots(order.origin) if order.host else None

    def expiry_of(self, origin: str) -> float:
        return known.expires if (known := self._robots(origin)) else 0.0

    def _has_robots(self, origin: str, generation: int) -> bool:
        known = self._robots(origin)
        return known is not None and known.generation >= generation

    def _read_robots(self, origin: str) -> RobotsResult | None:
        value = self._store.record("hosts", origin)
        record = decode_host_record(origin, value) if value else None
        return record if isinstance(record, RobotsResult) else None
