"""Turns that have been dispatched and await their verdicts. They are kept in memory only."""

from collections import Counter
from dataclasses import dataclass


@dataclass(slots=True)
class InFlightTurn:
    key: str
    host: str
    crawl_id: str
    charged: bool  # It may yet count against a page budget.
    active_at: float | None = None  # When its request last began or ended.
    ended: float | None = None
    awaits_hop: bool = False  # It waits to follow a redirect within its turn.


class InFlight:
    def __init__(self) -> None:
        self._turns: dict[str, InFlightTurn] = {}  # By dispatch id.
        self._slots: dict[str, dict[str, InFlightTurn]] = {}
        self.charged: Counter[str] = Counter()  # By crawl id.
        self.awaiting_verdict = 0  # Those that have ended.

    def slots(self, host: str) -> list[InFlightTurn]:
        """Returns the turns that hold a slot on the host. Each holds it until its verdict is in."""
        return list(self._slots.get(host, {}).values())

    def add(self, dispatch_id: str, turn: InFlightTurn, needs_slot: bool) -> None:
        self._turns[dispatch_id] = turn
        self.charged[turn.crawl_id] += turn.charged
        if needs_slot:
            self._slots.setdefault(turn.host, {})[dispatch_id] = turn

    def get(self, dispatch_id: str) -> InFlightTurn | None:
        return self._turns.get(dispatch_id)

    def end(self, turn: InFlightTurn, now: float) -> None:
        self.awaiting_verdict += turn.ended is None
        turn.ended = now

    def free_slot(self, dispatch_id: str, turn: InFlightTurn) -> None:
        slots = self._slots.get(turn.host, {})
        if slots.pop(dispatch_id, None) and not slots:
            del self._slots[turn.host]

    def remove(self, dispatch_id: str) -> InFlightTurn | None:
        turn = self._turns.pop(dispatch_id, None)
        if turn is not None:
            self.free_slot(dispatch_id, turn)
            self.charged[turn.crawl_id] -= turn.charged
            if not self.charged[turn.crawl_id]:
                del self.charged[turn.crawl_id]
            self.awaiting_verdict -= turn.ended is not None
        return turn

    def ended_before(self, time: float) -> list[str]:
        return [dispatch_id for dispatch_id, turn in self._turns.items() if turn.ended and turn.ended < time]
