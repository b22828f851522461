"""Results a second, by group, over the last minutes."""

from collections import Counter, deque
from collections.abc import Mapping
from typing import NamedTuple

MAX_POINTS = 300

Counts = Mapping[tuple[str, str], int]  # By lane and group.


class Point(NamedTuple):
    at: float
    rates: dict[str, float]


class Timeline:
    def __init__(self) -> None:
        self.points: deque[Point] = deque(maxlen=MAX_POINTS)
        self._last: tuple[float, Counts] | None = None

    def note(self, counts: Counts, now: float) -> None:
        """Each lane is compared with itself, so that forgetting one takes nothing from the others."""
        if self._last and now > self._last[0]:
            (then, before), gains = self._last, Counter[str]()
            for key, count in counts.items():
                gains[key[1]] += max(0, count - before.get(key, 0))
            self.points.append(Point(now, {group: round(n / (now - then), 2) for group, n in gains.items() if n}))
        self._last = (now, counts)
