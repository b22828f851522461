"""Says what one host's orders wait for: what stops them now, or else what takes most of each turn's time."""

from crawlpipe.frontier.checkpoint import MANY_QUEUES
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import format_duration, plural, whole_seconds
from crawlpipe.model.host_backlog import HostBacklog, HostTimes
from crawlpipe.model.partition_report import PartitionReport, RestrictedHost
from crawlpipe.model.partition_time import UNTIL_CLEARED
from crawlpipe.monitoring.agent_status import Agents
from crawlpipe.monitoring.causes import Cause
from crawlpipe.monitoring.pipeline_causes import blame, late_verdict, partition_stall, pipeline_shares

UNUSUAL_FACTOR = 1.5  # A wait that is this much longer than its average is named by itself.

DELAY_SOURCES = {
    "crawl": "the crawl's delay of {}",
    "robots.txt": "a Crawl-delay of {} in robots.txt",
    "operator": "an operator's delay of {}",
    "setbacks": "a delay of {} after repeated failures",
}
_HOLDS = {
    "retry_after": "the server's Retry-After, which",
    "http_429": "a hold after the server's 429, which",
    "processor": "a processor's hold that",
    None: "a hold that",  # Format 1 did not say whose.
}
_UNTIMED = HostTimes()


def host_cause(
    backlog: HostBacklog, crawl: Crawl, partition: int, report: PartitionReport, agents: Agents, now: float
) -> Cause:
    return (
        operator_hold(backlog, now)
        or asked_hold(backlog, now)
        or (Cause("paused", "the crawl to be resumed", has_no_end=True) if crawl.state == "paused" else None)
        or partition_stall(partition, report, agents, now)
        or _outage(backlog, now)
        or _stuck_turn(backlog, report, agents, now)
        or _put_aside(backlog, crawl, now)
        or _pace(backlog, report)
    )


def operator_hold(host: HostBacklog | RestrictedHost, now: float) -> Cause | None:
    if host.operator_hold >= UNTIL_CLEARED:
        return Cause("operator", "an operator's hold, until it is cleared", has_no_end=True)
    if host.operator_hold > now:
        return Cause("operator", f"an operator's hold that ends in {whole_seconds(host.operator_hold - now)}")
    return None


def asked_hold(host: HostBacklog | RestrictedHost, now: float) -> Cause | None:
    if host.held_until <= now:
        return None
    why = f"{_HOLDS[host.held_by]} ends in {whole_seconds(host.held_until - now)}"
    return Cause("retry_after" if host.held_by == "retry_after" else "hold", why)


def _outage(backlog: HostBacklog, now: float) -> Cause | None:
    if backlog.offline:
        return Cause("network", "the worker's own network, which seems to be down", has_no_end=True)
    if backlog.down_since:
        why = f"the server, which has been down for {whole_seconds(now - backlog.down_since)}{_last_try(backlog)}"
        return Cause("outage", why, has_no_end=True)
    return None


def _stuck_turn(backlog: HostBacklog, report: PartitionReport, agents: Agents, now: float) -> Cause | None:
    """Names a turn that takes longer than the delay, and than the host's turns have done so far."""
    if (turn := report.slow_turns.get(backlog.host)) is None:
        return None
    times, seconds = backlog.times or _UNTIMED, now - turn.since
    usual = {"processors": times.fetch, "request": times.response, "verdict": times.verdict}[turn.phase]
    if seconds <= max(usual * UNUSUAL_FACTOR, backlog.delay if backlog.queued else 0.0):
        return None
    if turn.phase == "verdict":
        return late_verdict(seconds, report, agents)
    if turn.phase == "processors":
        return blame("fetch", f"whose before_fetch processors have run for {whole_seconds(seconds)}", has_no_end=True)
    taken = f"has taken {whole_seconds(seconds)} so far"
    if backlog.awaits_login:
        return Cause("login", f"a login, whose answer {taken}", answer_seconds=seconds)
    answer = "robots.txt" if backlog.awaits_robots else "answer"
    return Cause("server", f"the server, whose {answer} {taken}", answer_seconds=seconds)


def _put_aside(backlog: HostBacklog, crawl: Crawl, now: float) -> Cause | None:
    if backlog.awaits_login:
        return Cause("login", f"a login{_last_try(backlog)}")
    times = backlog.times or _UNTIMED
    is_paced = backlog.queued and backlog.delay > times.response and backlog.delay_source != "setbacks"
    if times.fault == "timeout" and not is_paced:
        request = "robots.txt" if backlog.awaits_robots else "the last request"
        return Cause("timeout", f"the server, after a timeout: {request} got no whole answer in time")
    if backlog.awaits_robots:
        return Cause("prerequisite", f"its robots.txt{_last_try(backlog)}")
    if backlog.queued:
        return None
    if backlog.retry_at > now:
        due = whole_seconds(backlog.retry_at - now)
        return Cause("retries", f"tries that are due within {due}{_last_try(backlog)}")
    if crawl.settings.render.enabled:
        return blame("render", "which has yet to run its pages")
    return Cause("prerequisite", "a prerequisite")


def _pace(backlog: HostBacklog, report: PartitionReport) -> Cause:
    """Returns what takes the largest part of a turn. Only a delay does not shrink with more connections.

    Among many crawls the turns are what counts, and a crawl's times are only as new as its own last turn.
    """
    times, others = backlog.times or _UNTIMED, backlog.others
    server = Cause("server", f"the server to answer, on {plural(backlog.connections, 'connection')}")
    shares = [(backlog.delay * backlog.connections, _delay(backlog))] * bool(backlog.delay)
    _, cause = max([*shares, (times.response, server), *pipeline_shares(times, report)], key=lambda share: share[0])
    if others is None or cause.kind == "other_crawl" or not others.turns:
        return cause
    who = f"{'another crawl,' if others.count == 1 else f'{others.count:,} other crawls, among them'} {others.name},"
    if others.count >= MANY_QUEUES or (cause.kind == "delay" and backlog.delay_source == "crawl"):
        return Cause("other_crawl", f"{who} with which it takes turns at a delay of {format_duration(backlog.delay)}")
    return cause._replace(why=f"{cause.why}, and {who} with which it takes turns")


def _delay(backlog: HostBacklog) -> Cause:
    delay = format_duration(backlog.delay)
    if backlog.others and backlog.others.strict_turns:
        return Cause("other_crawl", f"another crawl, {backlog.others.name}, whose delay of {delay} applies")
    why = DELAY_SOURCES[backlog.delay_source].format(delay)
    if backlog.delay_source == "setbacks":
        return Cause("server", why + _last_try(backlog))
    return Cause("operator" if backlog.delay_source == "operator" else "delay", why)


def _last_try(backlog: HostBacklog) -> str:
    return f" (last try: {backlog.times.fault})" if backlog.times and backlog.times.fault else ""
