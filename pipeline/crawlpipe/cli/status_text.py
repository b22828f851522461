"""Formats the status of crawls, workers and hosts as lines of text."""

import heapq
from collections import Counter
from collections.abc import Iterator, Mapping

from crawlpipe.model import limits
from crawlpipe.model.display_text import format_duration, plural, whole_seconds
from crawlpipe.model.messages import rfc3339
from crawlpipe.model.partition_time import UNTIL_CLEARED
from crawlpipe.model.seen_keys import SAME_SESSION
from crawlpipe.monitoring.crawl_status import CrawlStatus, SlowHost
from crawlpipe.monitoring.disk_usage import DiskUsage
from crawlpipe.monitoring.host_causes import DELAY_SOURCES
from crawlpipe.monitoring.host_status import HostStatus
from crawlpipe.monitoring.overview import Overview
from crawlpipe.monitoring.pipeline_causes import HUNG_WORKER

MAX_REASONS = 6
MAX_CRAWLS = 10  # Of more than these, only as many running ones are shown.
MIN_SHELL_SHARE = 0.2  # Of the successful pages. Any large site has a few.

_CUTS = {
    limits.MAX_DEPTH: "scope.max_depth left the links of {pages} unfollowed. Raise it, or the seed's own, to go on.",
    limits.MAX_PAGES: "scope.max_pages left {pages} unfetched. Raise it to go on.",
    limits.MAX_PAGES_PER_HOST: "scope.max_pages_per_host left {pages} unfetched. Raise it to go on.",
    limits.MAX_BYTES: "fetch.max_bytes cut the body of {pages}. Raise it to get the rest.",
    limits.MAX_MESSAGE_BYTES: "The topics' max.message.bytes cut the result of {pages}.",
}


def headline(status: CrawlStatus) -> str:
    if status.state == "finished":
        return f"{status.name}: finished, {plural(status.done, 'page')}"
    if status.awaits_pages:
        return f"{status.name}: no pages yet"
    parts = [f"{status.done:,} done", f"{status.open:,} queued"]
    if status.state != "running":
        return f"{status.name}: {status.state}, {', '.join(parts)}"
    left = [f"about {whole_seconds(status.seconds_left)} left"] if status.seconds_left else []
    return f"{status.name}: {', '.join([*parts, f'{status.rate:,.1f} pages/s', *left])}"


def group_rows(status: CrawlStatus) -> list[tuple[str, int, str]]:
    """Returns each group with its count and commonest reasons. The retry groups count tries, and the others pages."""
    groups = status.totals | status.retries
    return [(group, sum(reasons.values()), _commonest(reasons)) for group, reasons in groups.items()]


def current_wait(status: CrawlStatus) -> str:
    if status.state == "paused":
        return f"`crawlpipe resume {status.name}`"
    if status.waiting_for:
        return status.waiting_for
    if status.hosts:
        return f"{status.hosts[0].host}: {status.hosts[0].why}{_response_time(status.hosts[0])}"
    return "the last results" if status.done else "a worker to take the seeds"


def progress_line(status: CrawlStatus) -> str:
    groups = "".join(f", {group} {count:,}" for group, count, _ in group_rows(status) if count)
    return f"{headline(status)}{groups}; waiting for {current_wait(status)}"


def _response_time(host: SlowHost) -> str:
    if (seconds := host.response_seconds) is None:
        return ""
    return f"; {format_duration(max(0.01, seconds) if seconds < 1 else round(seconds, 1))} a response"


def _host_line(host: SlowHost, status: CrawlStatus) -> str:
    is_said = host.cause == "paused" or (status.waiting_for and host.cause == "pipeline")
    left = f", {whole_seconds(host.seconds_left)} left" if host.seconds_left else ""
    why = "" if is_said else f", waiting for {host.why}"
    return f"  {host.host}: {host.open:,} queued{left}{why}{_response_time(host)}"


def status_lines(status: CrawlStatus) -> Iterator[str]:
    yield headline(status)
    for group, count, reasons in group_rows(status):
        yield f"  {group:<25}{count:>10,}  {reasons}".rstrip()
    if status.dropped:
        yield f"  {'links not followed':<25}{sum(status.dropped.values()):>10,}  {_commonest(status.dropped)}"
    if merged := status.dropped.get(SAME_SESSION):
        links = plural(merged, "link")
        yield f"  {links} differed from a known URL only by a session id. A crawl with scope.traps=false fetches those."
    for setting, count in status.cuts.items():
        yield "  " + _CUTS[setting].format(pages=plural(count, "page"))
    if status.shells and status.shells >= MIN_SHELL_SHARE * sum(status.totals["successful"].values()):
        remedy = "To render such pages, crawl again with `--fresh --set render.mode=auto`."
        yield f"  {plural(status.shells, 'page')} came as an empty shell that scripts would fill. {remedy}"
    if status.partly_rendered:
        remedy = f"`crawlpipe export {status.name} --fields url,rendered.missed` says what, and why."
        yield f"  {plural(status.partly_rendered, 'rendered page')} did not get a script or some data. {remedy}"
    if status.waiting_for:
        yield f"  It waits for {status.waiting_for}."
    yield from (_host_line(host, status) for host in status.hosts)
    if status.hosts and (rest := status.open - sum(host.open for host in status.hosts)) > 0:
        yield f"  {rest:,} more are queued on other hosts."
    yield from _refresh_lines(status)


def _refresh_lines(status: CrawlStatus) -> Iterator[str]:
    if status.next_refresh_at:
        yield f"  Its next pass is due at {status.next_refresh_at}, if a worker is running then."
    if figures := status.documents:
        counts = ", ".join(f"{figures[name]:,} {name}" for name in ("added", "changed", "removed", "unchanged"))
        yield f"  Documents{'' if status.state == 'finished' else ' so far'}: {counts}."
        if withheld := figures["withheld"]:
            remedy = f"If that is right, run `crawlpipe refresh {status.name} --allow-removals`."
            yield f"  It kept {plural(withheld, 'document')} that the site no longer has: too many at once. {remedy}"


def overview_lines(overview: Overview) -> Iterator[str]:
    yield from _crawl_lines(overview.crawls) if overview.crawls else ["There are no crawls.", ""]
    names = ", ".join(worker.name for worker in overview.workers)
    none = "No workers are running: `crawlpipe crawl`, `up` or `worker` starts one."
    yield from (HUNG_WORKER.format(name) for name in overview.hung_workers)
    if names or not overview.hung_workers:
        yield f"{plural(len(overview.workers), 'worker')}: {names}" if names else none
    for agent in overview.agents:
        unowned = f"  no owner for partitions {', '.join(map(str, agent.unowned))}" if agent.unowned and names else ""
        yield f"  {agent.stage:<10}{plural(agent.workers, 'worker'):<12}lag {agent.lag:,} on {agent.topic}{unowned}"
    yield _disk_line(overview.disk)


def _crawl_lines(crawls: list[CrawlStatus]) -> Iterator[str]:
    running = (each for each in crawls if _kind(each) == "running")
    shown = crawls if len(crawls) <= MAX_CRAWLS else heapq.nlargest(MAX_CRAWLS, running, key=lambda each: each.open)
    for crawl in shown:
        yield from [*status_lines(crawl), ""]
    if rest := Counter(map(_kind, crawls)) - Counter(map(_kind, shown)):
        counts = ", ".join(f"{count:,} {kind}" for kind, count in rest.most_common())
        yield from [f"Crawls not shown: {counts}. `crawlpipe list` has them all, and `status NAME` any one.", ""]


def _kind(status: CrawlStatus) -> str:
    return "without pages" if status.awaits_pages else status.state


def _disk_line(disk: DiskUsage) -> str:
    from rich import filesize  # Slow to import.

    parts = [(disk.topic_bytes, "in topics"), (disk.folder_bytes, "in the data folder"), (disk.free_bytes, "free")]
    known = ", ".join(f"{filesize.decimal(count)} {where}" for count, where in parts if count is not None)
    return f"Disk: {known or 'unknown, since the brokers do not say'}"


def host_lines(status: HostStatus) -> Iterator[str]:
    yield status.host
    if status.delay is None or status.delay_source is None:
        yield "  No crawl has had work here. Each brings its own delay."
    else:
        delay = DELAY_SOURCES[status.delay_source].format(format_duration(status.delay))
        yield f"  Keeps {delay}, on {plural(status.connections, 'connection')}."
    yield from _hold_lines(status)
    queues = [f"  {each.crawl}: {each.open:,} queued, {each.waiting:,} of them put aside." for each in status.queues]
    yield from queues or ["  Nothing is queued."]
    yield from ["Latest requests"] if status.requests else []
    for each in status.requests:
        took = f"{each.elapsed_seconds or 0:.3f} s"
        yield f"  {each.fetched_at}  {each.status or '---'}  {took}  {each.reason:<14}  {each.crawl}  {each.url}"


def _hold_lines(status: HostStatus) -> Iterator[str]:
    if status.blocked:
        yield "  Blocked by an operator, until --clear."
    if until := status.operator_hold_until:
        yield f"  Held by an operator, until {'--clear' if until == rfc3339(UNTIL_CLEARED) else until}."
    if status.held_until:
        yield f"  Held by the server or a processor, until {status.held_until}. --clear --force lifts it."


def _commonest(counts: Mapping[str, int]) -> str:
    shown = [f"{name} {count:,}" for name, count in counts.items()]
    return ", ".join(shown[:MAX_REASONS] + ([f"{len(shown) - MAX_REASONS} more"] if len(shown) > MAX_REASONS else []))
