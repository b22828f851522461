"""Results a second, by group, over the last minutes."""

from collections import Counter, deque
from collections.abc import Mapping
from typing import NamedTuple

MAX_POINTS = 300

_GroupTotals = Mapping[tuple[str, str], int]  # By crawl id and group.


class TimelinePoint(NamedTuple):
    at: float
    rates: dict[str, float]


class Timeline:
    def __init__(self) -> None:
        self.points: deque[TimelinePoint] = deque(maxlen=MAX_POINTS)
        self._last: tuple[float, _GroupTotals] | None = None

    def record(self, totals: _GroupTotals, now: float) -> None:
        """Adds a point. Gains are counted for each crawl id, so that a forgotten crawl does not lower the rate."""
        if self._last and now > self._last[0]:
            (then, before), gains = self._last, Counter[str]()
            for key, count in totals.items():
                gains[key[1]] += max(0, count - before.get(key, 0))
            rates = {group: round(gain / (now - then), 2) for group, gain in gains.items() if gain}
            self.points.append(TimelinePoint(now, rates))
        self._last = (now, totals)
