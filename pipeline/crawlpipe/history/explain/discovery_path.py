"""Where an order came from, and where its redirects lead."""

from crawlpipe.frontier.records import Entry
from crawlpipe.history.explain.report import SeriesHop, Step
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
    """Of the first order of its series."""
    return "sitemap" if order.purpose is Purpose.SITEMAP else order.role.value


async def path_to(entries: FrontierEntries, last: Order) -> list[Step]:
    """From the seed. A parent that no checkpoint holds yet ends the walk."""
    steps: list[Step] = []
    passed: set[str] = set()
    order: Order | None = last
    while order and len(steps) < MAX_STEPS:
        passed.add(order.id)
        first, *rest = [*(hop.url for hop in order.chain), order.url]
        steps[:0] = [Step(first, order.depth, how_found(order)), *(Step(url, order.depth, "redirect") for url in rest)]
        order = await _parent(entries, order, passed)
    return steps


async def series_of(reading: LogReader, entries: FrontierEntries, entry: Entry) -> list[SeriesHop]:
    """The hops before the order, the order, and those after it."""
    here, brief = len(entry.order.chain), await final_result(reading, entry)
    while brief and brief.location and (revisit := await _revisit(entries, entry.order, brief)):
        entry, brief = revisit, await final_result(reading, revisit)
    order, ending = entry.order, entry.final_verdict
    chain = brief.chain if brief else [HopFields(url=h.url, status=h.status, priority=h.priority) for h in order.chain]
    hops = [
        SeriesHop(hop["url"], hop["status"], hop["priority"], Group.DISREGARD, "redirected", number == here)
        for number, hop in enumerate(chain)
    ]
    if brief:
        end = SeriesHop(brief.url, brief.status, brief.priority, brief.group, brief.reason, len(hops) == here)
    else:
        group, reason = (ending.group, ending.label) if ending else (None, None)
        end = SeriesHop(order.url, None, order.priority, group, reason, len(hops) == here)
    return [*hops, end] if hops else []


async def final_result(reading: LogReader, entry: Entry) -> ResultHead | None:
    return (
        await result_at(reading, entry.final_verdict.group, PartitionOffset(*entry.final_verdict.result))
        if entry.final_verdict
        else None
    )


async def _parent(entries: FrontierEntries, order: Order, passed: set[str]) -> Order | None:
    """The nearest order for the page that linked to it, from the same seed if there is one."""
    if order.via is None:
        return None
    await entries.load([host_of(order.via)])
    others = (entry.order for _, entry in entries.of_url(order.via) if entry.order.id not in passed)
    return min(others, key=lambda each: (each.lineage.seed != order.lineage.seed, each.depth), default=None)


async def _revisit(entries: FrontierEntries, order: Order, brief: ResultHead) -> Entry | None:
    """Many series can pass through one URL. Only this one's revisit has its hops and its seed."""
    assert brief.location is not None
    await entries.load([host_of(brief.location)])
    hops, latest = [*(hop["url"] for hop in brief.chain), brief.url], None
    for _, entry in entries.of_url(brief.location):
        same_seed = (entry.order.lineage.seed_id, entry.order.lineage.seed) == (brief.seed_id, brief.seed)
        if same_seed and entry.order.via == order.via and [hop.url for hop in entry.order.chain] == hops:
            latest = entry
    return latest
