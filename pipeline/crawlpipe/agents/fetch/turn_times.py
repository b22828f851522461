"""Times one partition's turns, so that `status` can say whether the server or the pipeline takes the time."""

from collections import OrderedDict
from dataclasses import dataclass

from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.host_backlog import HostTimes
from crawlpipe.model.orders import Purpose
from crawlpipe.model.partition_report import SlowTurn, TurnPhase
from crawlpipe.model.responses import Response
from crawlpipe.model.turns import Turn

MAX_HOSTS = 2000
AVERAGED_PAGES = 4


@dataclass(slots=True)
class _OpenTurn:
    host: str
    started: float
    phase: TurnPhase | None  # None while it waits out the delay before a redirect's hop.
    since: float
    times: HostTimes | None = None  # Where its verdict's time is to count.


class TurnTimes:
    """Its times are the partition's. Turns are named by their dispatch ids."""

    def __init__(self) -> None:
        self._open: dict[str, _OpenTurn] = {}
        self.hosts: OrderedDict[str, HostTimes] = OrderedDict()  # Those that had a request lately.

    @property
    def any_open(self) -> bool:
        return bool(self._open)

    def start(self, turn: Turn, now: float) -> None:
        self._open[turn.dispatch_id] = _OpenTurn(turn.order.host, now, "processors", now)
        if times := self.hosts.get(turn.order.host):
            times.login = _login_of(turn)

    def enter(self, dispatch_id: str, phase: TurnPhase | None, now: float) -> None:
        if turn := self._open.get(dispatch_id):
            turn.phase, turn.since = phase, now

    def responded(self, response: Response) -> None:
        if (turn := self._open.get(response.turn.dispatch_id)) is None:
            return
        turn.phase, turn.since = "verdict", response.at
        if (exchange := response.exchange) is None:
            return
        times, took = self._times_of(turn.host), max(0.0, exchange.ended - exchange.began)
        times.fault, times.login = _fault_of(exchange), _login_of(response.turn)
        if not response.order.shared:
            times.pages = min(times.pages + 1, AVERAGED_PAGES)
        elif times.pages:
            return
        turn.times, times.response = times, _average(times.response, took, times.pages)
        times.hops = _average(times.hops, len(response.hops), times.pages)
        if not response.hops:
            times.fetch = _average(times.fetch, max(0.0, response.at - turn.started - took), times.pages)

    def judged(self, dispatch_id: str, now: float, in_orders: float) -> None:
        if (turn := self._open.pop(dispatch_id, None)) and (times := turn.times):
            times.verdict = _average(times.verdict, now - turn.since, times.pages)
            times.in_orders = _average(times.in_orders, in_orders, times.pages)

    def abandoned(self, dispatch_id: str) -> None:
        self._open.pop(dispatch_id, None)

    def stuck_since(self, time: float) -> dict[str, SlowTurn]:
        """Returns the latest turn of each host on which none has moved on since that time."""
        latest = {turn.host: turn for turn in sorted(self._open.values(), key=lambda turn: turn.since)}
        return {host: SlowTurn(t.phase, t.since) for host, t in latest.items() if t.phase and t.since <= time}

    def _times_of(self, host: str) -> HostTimes:
        times = self.hosts[host] = self.hosts.pop(host, HostTimes())
        if len(self.hosts) > MAX_HOSTS:
            self.hosts.popitem(last=False)
        return times


def _average(before: float, latest: float, count: int) -> float:
    return round(before + (latest - before) / max(1, count), 4)


def _login_of(turn: Turn) -> str | None:
    return turn.order.crawl_id if turn.order.purpose is Purpose.LOGIN else None


def _fault_of(exchange: Exchange) -> str | None:
    status = exchange.status or 0
    return exchange.fault or (f"http_{status}" if status >= 500 or status == 429 else None)
