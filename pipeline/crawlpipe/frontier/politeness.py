"""How long a host must be left alone."""

from typing import NamedTuple

from crawlpipe.frontier.records import Host
from crawlpipe.frontier.state import Ledger, serves_all
from crawlpipe.model.frontier_messages import HostCommand, Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Order
from crawlpipe.model.progress import DelaySource
from crawlpipe.model.urls import origin_of

FREE_SETBACKS = 2  # Each one after these doubles the delay, up to twice `retry.backoff`.
MAX_SILENCES = 10  # After this many requests in a row with no answer, an origin is given up on,
GIVE_UP_SECONDS = 600.0  # until this long has passed. Then one request tries it again.
MAX_SILENT_ORIGINS = 32


class Pace(NamedTuple):
    delay: float
    source: DelaySource
    connections: int


def running_lanes(ledger: Ledger, host: Host) -> list[str]:
    """The lanes that have work queued and may do it. robots.txt goes first, and crawls take turns."""
    queued = [name for name, lane in host.lanes.items() if lane.queued]
    running = [name for name in queued if serves_all(name) or _may_run(ledger, name)]
    return sorted(running, key=serves_all, reverse=True) if len(running) > 1 else running


def _may_run(ledger: Ledger, lane: str) -> bool:
    return ledger.crawl(lane).state != "paused" and not ledger.forgotten(lane)


def pace_of(ledger: Ledger, name: str, host: Host, lanes: list[str]) -> Pace:
    """The strictest politeness among the lanes, the host's own wishes and the operator's."""
    crawls = [ledger.crawl(lane) for lane in lanes]
    settings = [crawl.settings for crawl in crawls]
    stays = host.last_lane in lanes or any(crawl.lane == host.last_lane for crawl in crawls)
    parting = 0.0 if stays else host.last_delay  # A crawl's delay outlives its work here.
    wishes: list[tuple[float, DelaySource]] = [
        (max([parting, *(each.delay_on(name) for each in settings)]), "crawl"),
        (host.asked_delay, "robots.txt"),
        (host.operator_delay, "operator"),
    ]
    if host.setbacks > FREE_SETBACKS:
        doubled = max(0.1, *(delay for delay, _ in wishes)) * 2.0 ** min(host.setbacks - FREE_SETBACKS, 30)
        wishes.append((min(doubled, 2 * max((each.retry.backoff for each in settings), default=0.0)), "setbacks"))
    delay, source = max(wishes, key=lambda wish: wish[0])
    return Pace(delay, source, min((each.connections_on(name) for each in settings), default=1))


def is_given_up(host: Host, order: Order, now: float) -> bool:
    """Silence is counted by origin, since one dead subdomain says nothing of the others."""
    count, at = host.silences.get(origin_of(order.url), (0, 0.0))
    return count >= MAX_SILENCES and now < at + GIVE_UP_SECONDS


def note_request(host: Host, verdict: Verdict) -> None:
    """What any verdict says of its host, even one that has lost its turn."""
    host.last_ended = max(host.last_ended, verdict.ended or 0.0)
    host.held_until = max(host.held_until, verdict.hold_until)


def note_answer(ledger: Ledger, host: Host, order: Order, verdict: Verdict) -> None:
    """What a winning verdict says besides."""
    origin = origin_of(order.url) if order.host else ""
    if verdict.asked_delay is not None and verdict.asked_delay > host.asked_delay:
        note_asked_delay(host, origin, verdict.asked_delay)
    if verdict.ended is None:
        return
    crawl = ledger.crawl(order.crawl)
    host.last_lane, host.last_delay = crawl.lane if order.asking else order.lane, crawl.settings.delay_on(order.host)
    host.setbacks = host.setbacks + 1 if verdict.group is Group.RETRY_LATER else host.setbacks * verdict.silent
    count, _ = host.silences.pop(origin, (0, 0.0))
    if verdict.silent:
        host.silences[origin] = (count + 1, verdict.ended)
        if len(host.silences) > MAX_SILENT_ORIGINS:
            del host.silences[next(iter(host.silences))]


def note_asked_delay(host: Host, origin: str, delay: float) -> None:
    """The longest wish on a host stands, until the origin that made it takes it back."""
    if delay > host.asked_delay or origin == host.asked_by:
        host.asked_delay, host.asked_by = delay, origin if delay else ""


def obey(host: Host, command: HostCommand) -> None:
    """`clear` lifts what the operator set and forgives failures. A hold that the server asked for stays."""
    if command.clear:
        host.operator_delay, host.operator_hold, host.blocked = 0.0, 0.0, False
        host.setbacks, host.silences = 0, {}
    if command.delay is not None:
        host.operator_delay = command.delay
    if command.hold_until is not None:
        host.operator_hold = command.hold_until
    host.blocked |= command.block
