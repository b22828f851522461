"""Builds the report on one URL. It reads only the partitions of the hosts concerned, and single responses."""

from collections import deque
from dataclasses import replace

import msgspec

from crawlpipe.frontier.records import Entry, HostState, KeyedEntry, OrderState, crawl_id_in_key, url_in_key
from crawlpipe.history.explain.discovery_path import as_found, how_found, path_to, redirect_series, series_into
from crawlpipe.history.explain.report import ExplainedOrder, Explanation, TopicOffset
from crawlpipe.history.explain.tries import OrderHistory, read_histories, read_tries
from crawlpipe.history.explain.why_not_fetched import describe_wait, dropping_rule, read_host
from crawlpipe.history.log.decode import DUPLICATE_REASONS
from crawlpipe.history.log.frontier_entries import FrontierEntries, open_frontier_entries
from crawlpipe.history.log.reader import LogReader
from crawlpipe.inputs.pasted_urls import parse_pasted_url
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl, crawl_name_of
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.messages import Record
from crawlpipe.model.seen_keys import SAME_SESSION, differ_in_session, seen_key
from crawlpipe.model.urls import host_of, normalize, without_route

MAX_VISITS = 10  # A feed, or the target of many short links, can have thousands.


async def explain_url(pipeline: Pipeline, url: str, name: str | None = None) -> Explanation:
    """Explains the URL. Raises UsageError if it is no URL, and CrawlpipeError if there is no such crawl."""
    normalized = normalize(parse_pasted_url(url) or "", routes=True)
    if normalized is None:
        raise UsageError(f"{url[:200]!r} is not an http or https URL.")
    reader = LogReader(pipeline, partial=True)
    crawl, others = await _choose_crawl(reader, normalized, name)
    normalized = normalized if crawl.settings.render.enabled else without_route(normalized)
    host, robots = await read_host(reader, crawl, normalized)
    report = Explanation(normalized, crawl.name, host_of(normalized), "unknown", "", robots, other_crawls=others)
    with open_frontier_entries(reader, crawl) as entries:
        await entries.load([report.host])
        if any(entries.for_url(normalized)):
            return await _with_visits(report, entries, host)
        if robots and robots.url == normalized:
            summary = "It is its origin's robots.txt, which is read for all crawls and is no page."
            return replace(report, summary=summary)
        await entries.load()
        rule, why = dropping_rule(normalized, entries)
        or_dropped = ", or a refresh has dropped it as dead and unlinked" if crawl.latest_pass.number else ""
        nowhere = "" if name else f" No other crawl has it either, so this is about the crawl {crawl.name}."
        return replace(report, summary=f"It never became an order{or_dropped}.{nowhere} {why}", dropped_by=rule)


async def _choose_crawl(reader: LogReader, url: str, name: str | None) -> tuple[Crawl, list[str]]:
    """Returns the crawl to explain, and the other crawls that have an order for the URL.

    Without a name it is the one that was last at work, of those that know the URL or else its host.
    """
    crawls, progress = reader.pipeline.crawls, reader.pipeline.progress
    await reader.pipeline.refresh_tables()
    latest = {id: max(counts.at for counts in by_partition.values()) for id, by_partition in progress.counts.items()}
    crawl_ids = [crawl_id for crawl_id in latest if crawls.named(crawl_name_of(crawl_id)).id == crawl_id]
    if name is not None and crawls.named(name).id not in crawl_ids:
        raise CrawlpipeError(f"There is no crawl named {name} that has any order.")
    if not crawl_ids:
        raise CrawlpipeError("There is no crawl that has any order.")
    with_url, with_host = await _crawls_with_orders(reader, url)
    crawl_ids.sort(key=lambda crawl_id: (crawl_id in with_url, crawl_id in with_host, latest[crawl_id]), reverse=True)
    crawl = crawls.named(name or crawl_name_of(crawl_ids[0]))
    return crawl, [crawl_name_of(crawl_id) for crawl_id in crawl_ids if crawl_id in with_url and crawl_id != crawl.id]


async def _crawls_with_orders(reader: LogReader, url: str) -> tuple[set[str], set[str]]:
    """Returns the ids of the crawls that have an order for the URL, and of those that have another on its host."""
    url_keys, with_host = set[str](), set[str]()
    crawls, on_host = reader.pipeline.crawls, b'"host":' + msgspec.json.encode(host_of(url))

    def collect(record: Record) -> None:
        if record.key and (record.value is None or on_host in record.value):
            key = record.key.decode(errors="replace")
            known, scope = url_in_key(key), crawls.named(crawl_name_of(key)).settings.scope
            if record.value is None:
                url_keys.discard(key)
            elif known and seen_key(known, scope) == seen_key(url, scope):
                url_keys.add(key)
            else:
                with_host.add(crawl_id_in_key(key))

    await reader.for_each(await reader.retained("frontier", host_of(url)), collect)
    return set(map(crawl_id_in_key, url_keys)), with_host


async def _with_visits(report: Explanation, entries: FrontierEntries, host: HostState) -> Explanation:
    main, shown, count = _pick_orders(entries, report.url)
    visits = [await _explain_order(each, entries, host) for each in await read_histories(entries.reader, shown)]
    summary = _summary(next(visit for visit in visits if visit.id == main.order.id))
    if main.order.post:
        summary = f"It is a POST. {summary}"
    if differ_in_session(report.url, main.order.url):
        merged = f"It differs only by a session id from {main.order.url}, so under scope.traps they are one page."
        report, summary = replace(report, dropped_by=SAME_SESSION), f"{merged} {summary}"
    found = as_found(entries, main)
    return replace(
        report,
        state=main.state.value,
        summary=summary,
        path=await path_to(entries, found.order),
        series=await redirect_series(entries, found) or await series_into(entries, report.url),
        visits=visits,
        visits_left_out=count - len(visits),
    )


def _pick_orders(entries: FrontierEntries, url: str) -> tuple[Entry, list[KeyedEntry], int]:
    """Returns the main order (the first open one, else the last that is no duplicate), those to show, and a count."""
    main, latest, count = next(entries.for_url(url)), deque[KeyedEntry](maxlen=MAX_VISITS - 1), 0
    for stored in entries.for_url(url):
        latest.append(stored)
        count += 1
        verdict = stored.entry.final_verdict
        is_visit = stored.entry.order.is_visit
        if is_visit and not (verdict and verdict.label in DUPLICATE_REASONS) and main.entry.state is OrderState.DONE:
            main = stored
    return main.entry, list(latest) if main in latest else [main, *latest], count


async def _explain_order(history: OrderHistory, entries: FrontierEntries, host: HostState) -> ExplainedOrder:
    entry, order = history.stored.entry, history.stored.entry.order
    state, how = entry.state.value, "redirect" if as_found(entries, entry).order.chain else how_found(order)
    ordered = TopicOffset("orders", *history.ordered.place) if history.ordered else None
    tries, waiting_for = await read_tries(entries.reader, history), describe_wait(entry, host, entries)
    return ExplainedOrder(order.id, state, how, order.via, order.depth, order.priority, ordered, tries, waiting_for)


def _summary(visit: ExplainedOrder) -> str:
    if visit.waiting_for:
        return f"It waits for {visit.waiting_for}."
    last = visit.tries[-1]
    if last.reason is None:
        return f"It ended in {last.group}. Its result has expired."
    return f"It ended in {last.group} as {last.reason}." + (f" {last.detail}" if last.detail else "")
