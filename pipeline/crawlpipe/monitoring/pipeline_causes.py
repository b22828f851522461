"""Says which agent keeps a host waiting, when it is the pipeline that does."""

from collections.abc import Iterator, Mapping

from crawlpipe.kafka.cluster import is_process_alive
from crawlpipe.model.display_text import format_duration, plural, whole_seconds
from crawlpipe.model.host_backlog import HostTimes
from crawlpipe.model.partition_report import PartitionReport
from crawlpipe.monitoring.agent_status import Agents
from crawlpipe.monitoring.causes import Cause

MAX_LATE_REPORT_SECONDS = 4.0  # It allows for a slow transaction, and for clocks that differ a little.
HUNG_WORKER = "The worker {} hangs, or cannot reach Kafka. Its name ends in its process id."

_VERDICT_STAGES = ("classify", "redirect", "fetch")  # In the order in which a response becomes an applied verdict.
_SHORTAGES = {
    "requests": ("fetch", "which has as many requests open as network.max_requests allows"),
    "kafka": ("fetch", "whose responses come faster than Kafka takes them"),
    "verdicts": ("classify", "whose verdicts come more slowly than the responses"),
    "lease": ("fetch", "which cannot renew its lease with Kafka"),
}


def blame(agent: str, clause: str, has_no_end: bool = False) -> Cause:
    return Cause("pipeline", f"the pipeline's {agent} agent, {clause}", agent, has_no_end)


def _is_late(report: PartitionReport, now: float) -> bool:
    return 0 < report.next_at < now - MAX_LATE_REPORT_SECONDS


def hangs(report: PartitionReport, now: float) -> bool:
    """Whether the partition's owner is silent although its process lives. Only on its own machine can one tell."""
    return _is_late(report, now) and bool(is_process_alive(report.worker))


def hung_workers(reports: Mapping[int, PartitionReport], now: float) -> list[str]:
    return sorted({report.worker for report in reports.values() if hangs(report, now)})


def partition_stall(partition: int, report: PartitionReport, agents: Agents, now: float) -> Cause | None:
    """Returns what stops every host of a partition, if anything does."""
    if hangs(report, now):
        clause = f"whose worker {report.worker} has been silent for {whole_seconds(now - report.at)}"
        return blame("fetch", f"{clause}: it hangs or cannot reach Kafka", has_no_end=True)
    if (fetch := agents.get("fetch")) and partition in fetch.unowned:
        clause = f"which has no worker for partition {partition}" if fetch.workers else "which no worker runs"
        return blame("fetch", clause, has_no_end=True)
    if _is_late(report, now):
        silence = whole_seconds(now - report.at)
        return blame("fetch", f"silent for {silence}: it is starting, hangs or cannot reach Kafka", has_no_end=True)
    if report.unwritten_since:
        wait = whole_seconds(now - report.unwritten_since)
        return blame("fetch", f"whose responses Kafka has not taken for {wait}", has_no_end=True)
    return late_verdict(now - report.starting_since, report, agents) if report.starting_since else None


def late_verdict(seconds: float, report: PartitionReport, agents: Agents) -> Cause:
    """Blames the first stage on a verdict's way that has no worker, or else the first that is behind."""
    behind = [agents[stage] for stage in _VERDICT_STAGES if stage in agents and agents[stage].lag]
    if idle := next((each for each in behind if not each.workers), None):
        return blame(idle.stage, "which no worker runs", has_no_end=True)
    if report.behind_seconds > seconds / 2:
        return _behind_on_orders(report.behind_seconds)._replace(has_no_end=True)
    late = next((each for each in behind if each.overdue), None)
    lag = f", and is {plural(late.lag, 'record')} behind" if late else ""
    clause = f"which has owed a verdict for {whole_seconds(seconds)}{lag}"
    return blame(late.stage if late else "classify", clause, has_no_end=True)


def pipeline_shares(times: HostTimes, report: PartitionReport) -> Iterator[tuple[float, Cause]]:
    """Yields the seconds that each part of the pipeline adds to a host's turn."""
    yield times.fetch, blame("fetch", f"which takes {format_duration(times.fetch)} over each request")
    if report.write_seconds > times.verdict / 2:
        write = format_duration(report.write_seconds)
        yield times.verdict, blame("fetch", f"whose writes to Kafka take {write}")
    elif times.in_orders > times.verdict / 2:
        yield times.verdict, _behind_on_orders(times.in_orders)
    else:
        yield times.verdict, blame("classify", f"which takes {format_duration(times.verdict)} to judge a response")
    if report.shortage == "verdicts" and report.behind_seconds > times.verdict / 2:
        yield report.shortage_seconds, _behind_on_orders(report.behind_seconds)
    elif report.shortage:
        yield report.shortage_seconds, blame(*_SHORTAGES[report.shortage])


def _behind_on_orders(seconds: float) -> Cause:
    return blame("fetch", f"which is {format_duration(seconds)} behind on `orders`")
