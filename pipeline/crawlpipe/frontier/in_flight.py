"""Turns that have been dispatched and await their verdicts. They are kept in memory only."""

from collections import Counter
from dataclasses import dataclass


@dataclass(slots=True)
class Flight:
    key: str
    host: str
    lane: str
    charged: bool  # It may yet count against a page budget.
    moment: float | None = None  # When its request last began or ended.
    ended: float | None = None
    hopping: bool = False  # It waits to follow a redirect within its turn.


class Flights:
    def __init__(self) -> None:
        self._by_ticket: dict[str, Flight] = {}
        self._slots: dict[str, dict[str, Flight]] = {}
        self.charged: Counter[str] = Counter()  # By lane.
        self.unjudged = 0  # Those that have ended.

    def slots(self, host: str) -> list[Flight]:
        """A slot is held until its request has ended and its verdict is in."""
        return list(self._slots.get(host, {}).values())

    def add(self, ticket: str, flight: Flight, needs_slot: bool) -> None:
        self._by_ticket[ticket] = flight
        self.charged[flight.lane] += flight.charged
        if needs_slot:
            self._slots.setdefault(flight.host, {})[ticket] = flight

    def get(self, ticket: str) -> Flight | None:
        return self._by_ticket.get(ticket)

    def end(self, flight: Flight, now: float) -> None:
        self.unjudged += flight.ended is None
        flight.ended = now

    def free_slot(self, ticket: str, flight: Flight) -> None:
        slots = self._slots.get(flight.host, {})
        if slots.pop(ticket, None) and not slots:
            del self._slots[flight.host]

    def remove(self, ticket: str) -> Flight | None:
        flight = self._by_ticket.pop(ticket, None)
        if flight is not None:
            self.free_slot(ticket, flight)
            self.charged[flight.lane] -= flight.charged
            self.unjudged -= flight.ended is not None
        return flight

    def ended_before(self, time: float) -> list[str]:
        return [ticket for ticket, flight in self._by_ticket.items() if flight.ended and flight.ended < time]
