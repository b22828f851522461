"""Finds the links that led to an order, and the redirect series that it is part of."""

from collections import deque

from crawlpipe.frontier.records import Entry
from crawlpipe.history.explain.report import PathStep, SeriesHop
from crawlpipe.history.explain.tries import result_at
from crawlpipe.history.log.decode import ResultHead
from crawlpipe.history.log.frontier_entries import FrontierEntries
from crawlpipe.history.log.reader import LogReader
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import PartitionOffset
from crawlpipe.model.orders import Order, Purpose
from crawlpipe.model.result_fields import HopFields
from crawlpipe.model.urls import host_of

MAX_STEPS = 1000


def how_found(order: Order) -> str:
    """Returns how the first URL of the order's redirect series was found."""
    return order.purpose.value if order.purpose in (Purpose.SITEMAP, Purpose.RESOURCE) else order.role.value


def as_found(entries: FrontierEntries, entry: Entry) -> Entry:
    """Returns the order that shows how the URL is reached. A pass visits a redirect's target apart from its series."""
    order = entry.order
    if not entry.pass_turn or order.answers_seed:
        return entry
    origin = order.via, order.role, order.lineage.seed
    revisits = (each for _, each in entries.for_url(order.url) if each.order.chain)
    return next(
        (each for each in revisits if (each.order.via, each.order.role, each.order.lineage.seed) == origin), entry
    )


async def path_to(entries: FrontierEntries, last: Order) -> list[PathStep]:
    """Returns the path from the seed. It is cut short at a parent that no checkpoint holds yet."""
    steps, visited = list[PathStep](), set[str]()
    order: Order | None = last
    while order and len(steps) < MAX_STEPS:
        visited.add(order.id)
        first, *rest = [*(hop.url for hop in order.chain), order.url]
        redirects = [PathStep(url, order.depth, "redirect") for url in rest]
        steps[:0] = [PathStep(first, order.depth, how_found(order)), *redirects]
        order = await _parent(entries, order, visited)
    return steps


async def redirect_series(entries: FrontierEntries, entry: Entry) -> list[SeriesHop]:
    """Returns the hops before the order, the order, and those after it."""
    here, result = len(entry.order.chain), await _final_result(entries.reader, entry)
    while result and result.location and (revisit := await _revisit(entries, entry.order, result)):
        entry, result = revisit, await _final_result(entries.reader, revisit)
    order, verdict = entry.order, entry.final_verdict
    own = [HopFields(url=hop.url, status=hop.status, priority=hop.priority) for hop in order.chain]
    hops = [
        SeriesHop(hop["url"], hop["status"], hop["priority"], Group.DISREGARD, "redirected", number == here)
        for number, hop in enumerate(result.chain if result else own)
    ]
    if result:
        status = (await _earlier_result(entries, entry, result) or result).status
        end = SeriesHop(result.url, status, result.priority, result.group, result.reason, len(hops) == here)
    else:
        group, reason = (verdict.group, verdict.label) if verdict else (None, None)
        end = SeriesHop(order.url, None, order.priority, group, reason, len(hops) == here)
    return [*hops, end] if hops else []


async def series_into(entries: FrontierEntries, url: str) -> list[SeriesHop]:
    """Returns the latest series that has led to a URL which was also reached directly."""
    revisits = deque((entry for _, entry in entries.for_url(url) if entry.order.chain), maxlen=1)
    return await redirect_series(entries, revisits[0]) if revisits else []


async def _earlier_result(entries: FrontierEntries, entry: Entry, result: ResultHead) -> ResultHead | None:
    """Returns how the page ended, if the series has found it already seen."""
    visit = entries.latest_visit(result.url, entry.order.request_digest) if result.reason == "already_seen" else None
    return await _final_result(entries.reader, visit) if visit else None


async def _final_result(reader: LogReader, entry: Entry) -> ResultHead | None:
    verdict = entry.final_verdict
    return await result_at(reader, verdict.group, PartitionOffset(*verdict.result)) if verdict else None


async def _parent(entries: FrontierEntries, order: Order, visited: set[str]) -> Order | None:
    """Returns the shallowest order for the page that linked to it, from the same seed if there is one."""
    if order.via is None:
        return None
    await entries.load([host_of(order.via)])
    others = (entry for _, entry in entries.for_url(order.via) if entry.order.id not in visited)
    parent = min(
        others, key=lambda each: (each.order.lineage.seed != order.lineage.seed, each.order.depth), default=None
    )
    found = parent and as_found(entries, parent).order
    return found if found and found.id not in visited else None


async def _revisit(entries: FrontierEntries, order: Order, result: ResultHead) -> Entry | None:
    """Returns the series' next order. Many series can pass through one URL, so its hops and its seed must match."""
    assert result.location is not None
    await entries.load([host_of(result.location)])
    hops, latest = [*(hop["url"] for hop in result.chain), result.url], None
    for _, entry in entries.for_url(result.location):
        same_seed = (entry.order.lineage.seed_id, entry.order.lineage.seed) == (result.seed_id, result.seed)
        if same_seed and entry.order.via == order.via and [hop.url for hop in entry.order.chain] == hops:
            latest = entry
    return latest
