"""All that the log says of one URL. It reads only the partitions of the hosts concerned, and single responses."""

from collections import deque
from dataclasses import replace

import msgspec

from crawlpipe.frontier.records import Entry, KeyedEntry, OrderState
from crawlpipe.history.explain.discovery_path import how_found, path_to, series_of
from crawlpipe.history.explain.report import Explanation, Offset, Visit
from crawlpipe.history.explain.tries import Trail, find_trails, tries_of
from crawlpipe.history.explain.why_not_fetched import Standing, dropping_rule, standing_of, waiting_for
from crawlpipe.history.log.decode import ECHOES
from crawlpipe.history.log.frontier_entries import FrontierEntries, open_entries
from crawlpipe.history.log.reader import LogReader
from crawlpipe.inputs.pasted_urls import typed_url
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl, crawl_name_of
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.messages import Record
from crawlpipe.model.traps import seen_key
from crawlpipe.model.urls import host_of, normalize

MAX_VISITS = 10  # A feed, or the target of many short links, can have thousands.


async def explain_url(pipeline: Pipeline, url: str, name: str | None = None) -> Explanation:
    """Without a name, it takes the crawl that was last at work, of those that know the URL or else its host.

    Raises UsageError if the text is no URL, and CrawlpipeError if there is no such crawl.
    """
    usable = normalize(typed_url(url) or "")
    if usable is None:
        raise UsageError(f"{url[:200]!r} is not an http or https URL.")
    reading = LogReader(pipeline, partial=True)
    crawl, others = await _choose_crawl(reading, usable, name)
    standing = await standing_of(reading, crawl, usable)
    bare = Explanation(usable, crawl.name, host_of(usable), "unknown", "", standing.robots, other_crawls=others)
    with open_entries(reading, crawl) as entries:
        await entries.load([bare.host])
        if entries.knows(usable):
            return await _with_visits(bare, reading, crawl, entries, standing)
        if bare.robots and bare.robots.url == usable:
            return replace(bare, summary="It is its origin's robots.txt, which is read for all crawls and is no page.")
        await entries.load()
        rule, why = dropping_rule(usable, crawl, entries)
        return replace(bare, summary=f"It never became an order. {why}", dropped_by=rule)


async def _choose_crawl(reading: LogReader, url: str, name: str | None) -> tuple[Crawl, list[str]]:
    """Also returns the other crawls that know the URL."""
    crawls, progress = reading.pipeline.crawls, reading.pipeline.progress
    await crawls.refresh()
    await progress.refresh()
    latest = {crawl_id: max(counts.at for counts in tallies.values()) for crawl_id, tallies in progress.counts.items()}
    lanes = [crawl_id for crawl_id in latest if crawls.named(crawl_name_of(crawl_id)).id == crawl_id]
    if name is not None and crawls.named(name).id not in lanes:
        raise CrawlpipeError(f"There is no crawl named {name} that has any order.")
    if not lanes:
        raise CrawlpipeError("There is no crawl that has any order.")
    knowing, near = await _lanes_around(reading, url)
    lanes.sort(key=lambda crawl_id: (crawl_id in knowing, crawl_id in near, latest[crawl_id]), reverse=True)
    crawl = crawls.named(name or crawl_name_of(lanes[0]))
    return crawl, [crawl_name_of(crawl_id) for crawl_id in lanes if crawl_id in knowing and crawl_id != crawl.id]


async def _lanes_around(reading: LogReader, url: str) -> tuple[set[str], set[str]]:
    """Those that have an order for the URL, and those that have one on its host."""
    knowing, near = set[str](), set[str]()
    order_key, on_host = f"url {seen_key(url)}", b'"host":' + msgspec.json.encode(host_of(url))

    def take(record: Record) -> None:
        if record.key and record.value and on_host in record.value:
            name, incarnation, rest = record.key.decode().split(" ", 2)
            (knowing if rest == order_key else near).add(f"{name} {incarnation}")

    await reading.each((await reading.whole("frontier")).only([reading.partition_of(host_of(url))]), take)
    return knowing, near


async def _with_visits(
    bare: Explanation, reading: LogReader, crawl: Crawl, entries: FrontierEntries, standing: Standing
) -> Explanation:
    main, shown, count = _pick_orders(entries, bare.url)
    trails = await find_trails(reading, shown)
    visits = [await _visit(reading, trail, crawl, entries, standing) for trail in trails]
    return replace(
        bare,
        state=main.state.value,
        summary=_summary(next(visit for visit in visits if visit.id == main.order.id)),
        path=await path_to(entries, main.order),
        series=await series_of(reading, entries, main),
        visits=visits,
        visits_left_out=count - len(visits),
    )


def _pick_orders(entries: FrontierEntries, url: str) -> tuple[Entry, list[KeyedEntry], int]:
    """The latest order that says something of its own, the few that are shown with it, and how many there are."""
    main, latest, count = next(entries.of_url(url)), deque[KeyedEntry](maxlen=MAX_VISITS - 1), 0
    for stored in entries.of_url(url):
        latest.append(stored)
        count += 1
        ending = stored.entry.final_verdict
        if not (ending and ending.label in ECHOES) and main.entry.state is OrderState.DONE:
            main = stored
    return main.entry, list(latest) if main in latest else [main, *latest], count


async def _visit(reading: LogReader, trail: Trail, crawl: Crawl, entries: FrontierEntries, standing: Standing) -> Visit:
    entry, order = trail.stored.entry, trail.stored.entry.order
    return Visit(
        order.id,
        entry.state.value,
        "redirect" if order.chain else how_found(order),
        order.via,
        order.depth,
        order.priority,
        Offset("orders", *trail.ordered.place) if trail.ordered else None,
        await tries_of(reading, trail),
        waiting_for(entry, crawl, standing.host, entries),
    )


def _summary(visit: Visit) -> str:
    if visit.waiting_for:
        return f"It waits for {visit.waiting_for}."
    last = visit.tries[-1]
    if last.reason is None:
        return f"It ended in {last.group}. Its result has expired."
    return f"It ended in {last.group} as {last.reason}." + (f" {last.detail}" if last.detail else "")
