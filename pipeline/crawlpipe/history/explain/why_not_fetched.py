"""Says why a URL has not been requested: robots.txt, its host, or a rule that drops links to it."""

import time

from crawlpipe.frontier.prerequisites import awaited_stage
from crawlpipe.frontier.records import Entry, HostState, OrderState
from crawlpipe.history.explain.report import RobotsDecision, TopicOffset
from crawlpipe.history.log.frontier_entries import FrontierEntries
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.log.state_records import host_record_in
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import format_duration, plural
from crawlpipe.model.frontier_messages import RobotsResult
from crawlpipe.model.messages import Record, rfc3339
from crawlpipe.model.orders import Lineage, Role
from crawlpipe.model.partition_time import shifted
from crawlpipe.model.rendering import RENDER
from crawlpipe.model.scope import seed_scope
from crawlpipe.model.urls import host_of, origin_of
from crawlpipe.parsing.robots.robots_txt import RobotsTxt


async def read_host(reader: LogReader, crawl: Crawl, url: str) -> tuple[HostState, RobotsDecision | None]:
    """Returns what `hosts` holds for the URL: its host's state, and what its robots.txt says of it."""
    keys, latest = (host_of(url).encode(), origin_of(url).encode()), dict[bytes | None, tuple[object, Record]]()

    def collect(record: Record) -> None:
        if record.key in keys and ((decoded := host_record_in(record)) or not record.value):
            latest[record.key] = decoded, record

    await reader.for_each(await reader.retained("hosts", host_of(url)), collect)
    host, decision = HostState(), None
    for decoded, record in latest.values():
        match decoded:
            case HostState():
                host = decoded
            case RobotsResult():
                decision = _robots_decision(url, decoded, crawl, TopicOffset("hosts", *record.place))
    return host, decision


def describe_wait(entry: Entry, host: HostState, entries: FrontierEntries) -> str | None:
    if entry.state is OrderState.DONE:
        return None
    if entries.crawl.state == "paused":
        return f"the crawl to be resumed: `crawlpipe resume {entries.crawl.name}`"
    if entry.state is OrderState.LATER:
        at = rfc3339(entry.rank - _clock_offset(entry, entries))
        return f"its {'next try' if entry.turn > entry.first_turn else 'next round'}, at {at}"
    if (outage := host.outages.get(origin_of(entry.order.url))) and outage.since:
        return f"its server, which has been down since {rfc3339(outage.since - _clock_offset(entry, entries))}"
    if entry.awaits and entry.awaits == awaited_stage(entries.crawl, RENDER):
        return "the render stage, and for the resources that its scripts ask for"
    if entry.state is OrderState.PARKED:
        awaited = entries.by_key(entry.awaits or "")
        return f"the visit to {awaited.order.url}" if awaited else f"{entry.awaits}/robots.txt"
    return _describe_host_wait(entry, host, entries)


def dropping_rule(url: str, entries: FrontierEntries) -> tuple[str | None, str]:
    """Returns the rule that would drop a link to the URL, if any, and a sentence. All entries must be loaded."""
    scope = entries.crawl.settings.scope
    own_scope = seed_scope(Lineage(url), scope)
    if (cause := own_scope.why_refused(url)) == "denied":
        return "scope.deny", f"It matches scope.deny: {own_scope.matching_deny_pattern(url)}"
    if cause:
        return cause, f"It looks like a trap: {cause}." + ("" if cause == "url_too_long" else " See scope.traps.")
    seeds = (entry.order.lineage for _, entry in entries if entry.order.role is Role.SEED)
    if not scope.check_outlinks and not any(seed_scope(seed, scope).contains(url) for seed in seeds):
        return "scope.mode", f"It is outside the scope of every seed, under scope.mode {scope.mode}."
    assets = "" if scope.assets else " as an asset (scope.assets is off),"
    return None, (
        f"No rule drops the URL itself. If a page has named it, that was{assets} on a page marked nofollow, "
        "as a logout while logged in, "
        f"or beyond scope.max_depth, {scope.max_depth}."
    )


def _robots_decision(url: str, robots: RobotsResult, crawl: Crawl, stored: TopicOffset) -> RobotsDecision:
    rules, agent, obeyed = RobotsTxt(robots.rules), crawl.settings.fetch.user_agent, crawl.settings.politeness.robots
    rule = (robots.detail or robots.failure) if robots.failure else rules.disallowing_rule(url, agent)
    return RobotsDecision(f"{robots.origin}/robots.txt", obeyed, rule is None, rule, rules.crawl_delay(agent), stored)


def _clock_offset(entry: Entry, entries: FrontierEntries) -> float:
    return entries.reader.pipeline.progress.clock_offset(entries.reader.partition_of(entry.order.host))


def _describe_host_wait(entry: Entry, host: HostState, entries: FrontierEntries) -> str:
    name, offset = entry.order.host, _clock_offset(entry, entries)
    now = time.time() + offset
    if host.operator_hold > now:
        return f"an operator's hold on {name} to be lifted: `crawlpipe host {name} --clear`"
    if host.held_until > now:
        return f"the hold on {name} to end, at {rfc3339(shifted(host.held_until, -offset))}"
    queued = (each for _, each in entries if each.state is OrderState.QUEUED and each.order.host == name)
    ahead = sum((each.rank, each.arrival) < (entry.rank, entry.arrival) for each in queued)
    delay = max(entries.crawl.settings.delay_on(name), host.asked_delay, host.operator_delay)
    return f"its turn on {name}, behind {plural(ahead, 'order')}, with a delay of {format_duration(delay)}"
