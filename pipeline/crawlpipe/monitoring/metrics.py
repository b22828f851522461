"""The pipeline's state in Prometheus's format. No label holds a host or a URL, and the others are capped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily

from crawlpipe.kafka.agent_stats import AgentStats
from crawlpipe.monitoring.crawl_status import CrawlStatus
from crawlpipe.monitoring.overview import Overview

MAX_CRAWLS = 50
MAX_REASONS = 20  # Of each group of each crawl.

_STATES = ("running", "paused", "cancelled", "finished")
_OF_A_PROCESS = {"process_cpu_seconds_total": "cpu", "process_resident_memory_bytes": "memory"}

Rows = Iterable[tuple[Sequence[str], float | None]]


@dataclass(frozen=True)
class Metrics:
    overview: Overview
    written: Mapping[str, int]  # By topic.
    workers: Sequence[tuple[int, Sequence[AgentStats]]]  # Each one's process id and agents.
    healthy: bool

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        open_and_newest_last = sorted(self.overview.crawls, key=lambda crawl: crawl.open > 0)
        yield from _crawls(open_and_newest_last[-MAX_CRAWLS:])
        yield from _pipeline(self.overview, self.written)
        yield from _processes([pid for pid, _ in self.workers])
        yield from _agents([agents for _, agents in self.workers])
        yield _gauge("healthy", "1 if /healthz passes.", [], [([], self.healthy)])


def _crawls(crawls: Sequence[CrawlStatus]) -> Iterator[Metric]:
    groups = [(each.name, *pair) for each in crawls for pair in (each.totals | each.retries).items()]
    totals = (([name, group], sum(reasons.values())) for name, group, reasons in groups)
    yield _counter("results", "Pages by final group, and tries by retry group.", ["crawl", "group"], totals)
    commonest = ((name, group, islice(reasons.items(), MAX_REASONS)) for name, group, reasons in groups)
    reasons = (([name, group, reason], count) for name, group, pairs in commonest for reason, count in pairs)
    yield _counter("reasons", "The same, for the commonest reasons.", ["crawl", "group", "reason"], reasons)
    yield _gauge("open_orders", "Orders that have not ended.", ["crawl"], (([c.name], c.open) for c in crawls))
    states = (([each.name, state], each.state == state) for each in crawls for state in _STATES)
    yield _gauge("crawl_state", "1 for the state that a crawl is in.", ["crawl", "state"], states)


def _pipeline(overview: Overview, written: Mapping[str, int]) -> Iterator[Metric]:
    agents, disk = overview.agents, overview.disk
    yield _gauge("workers", "Workers that run a stage.", ["stage"], (([a.stage], a.workers) for a in agents))
    yield _gauge("lag", "Records that a stage has not passed.", ["stage"], (([a.stage], a.lag) for a in agents))
    unowned = (([each.stage], len(each.unowned)) for each in agents)
    yield _gauge("unowned_partitions", "Partitions that no worker reads.", ["stage"], unowned)
    yield _counter("records", "Records written to a topic.", ["topic"], (([t], n) for t, n in written.items()))
    sizes = [(["topics"], disk.topic_bytes), (["folder"], disk.folder_bytes), (["free"], disk.free_bytes)]
    yield _gauge("disk_bytes", "Disk that is taken, or free.", ["kind"], sizes)


def _processes(pids: Sequence[int]) -> Iterator[Metric]:
    """A worker goes by its number, since a process id would be a new label after each restart."""
    uses = [([str(number)], _use_of(pid)) for number, pid in enumerate(pids)]
    yield _counter("worker_cpu_seconds", "CPU time.", ["worker"], ((own, use.get("cpu")) for own, use in uses))
    yield _gauge("worker_memory_bytes", "Resident memory.", ["worker"], ((own, use.get("memory")) for own, use in uses))


def _agents(workers: Sequence[Sequence[AgentStats]]) -> Iterator[Metric]:
    labels = ["worker", "stage"]
    agents = [([str(number), each.stage], each) for number, stats in enumerate(workers) for each in stats]
    times = SummaryMetricFamily("crawlpipe_agent_batch_seconds", "Time that an agent took for a batch.", labels=labels)
    for values, each in agents:
        times.add_metric(values, each.batches, each.batch_seconds)
    yield times
    depths = ((values, each.queue_depth) for values, each in agents)
    yield _gauge("agent_queue_depth", "Polls that wait in an agent's channel.", labels, depths)


def _use_of(pid: int) -> dict[str, float]:
    """Empty where there is no /proc."""
    samples = (each for metric in ProcessCollector(pid=lambda: pid, registry=None).collect() for each in metric.samples)
    return {_OF_A_PROCESS[each.name]: each.value for each in samples if each.name in _OF_A_PROCESS}


def _gauge(name: str, about: str, labels: list[str], rows: Rows) -> Metric:
    return _filled(GaugeMetricFamily(f"crawlpipe_{name}", about, labels=labels), rows)


def _counter(name: str, about: str, labels: list[str], rows: Rows) -> Metric:
    return _filled(CounterMetricFamily(f"crawlpipe_{name}", about, labels=labels), rows)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, rows: Rows) -> Metric:
    for labels, value in rows:
        if value is not None:
            family.add_metric(labels, float(value))
    return family
