"""Renders the pipeline's state in Prometheus's format. No label holds a host or a URL, and the others are capped."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice

from prometheus_client import ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric, SummaryMetricFamily

from crawlpipe.kafka.agent_stats import AgentStats
from crawlpipe.monitoring.crawl_list import CrawlBrief
from crawlpipe.monitoring.crawl_status import STATES, CrawlStatus
from crawlpipe.monitoring.overview import Overview

MAX_CRAWLS = 50
MAX_REASONS = 20  # Of each group of each crawl.

_PROCESS_METRICS = {"process_cpu_seconds_total": "cpu", "process_resident_memory_bytes": "memory"}

_Samples = Iterable[tuple[Sequence[str], float | None]]


@dataclass(frozen=True)
class Metrics:
    overview: Overview  # Of the crawls that `covered_crawls` has chosen.
    written: Mapping[str, int]  # By topic.
    workers: Sequence[tuple[int, Sequence[AgentStats]]]  # Each one's process id and agents.
    healthy: bool

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from _crawl_metrics(self.overview.crawls)
        yield from _pipeline_metrics(self.overview, self.written)
        yield from _process_metrics([pid for pid, _ in self.workers])
        yield from _agent_metrics([agents for _, agents in self.workers])
        yield _gauge("healthy", "1 if /healthz passes.", [], [([], self.healthy)])


def covered_crawls(briefs: Iterable[CrawlBrief]) -> list[CrawlBrief]:
    """Returns the first crawls, with those that have open orders before the rest."""
    return sorted(briefs, key=lambda brief: not brief.open)[:MAX_CRAWLS]


def _crawl_metrics(crawls: Sequence[CrawlStatus]) -> Iterator[Metric]:
    groups = [(each.name, *pair) for each in crawls for pair in (each.totals | each.retries).items()]
    totals = (([name, group], sum(reasons.values())) for name, group, reasons in groups)
    yield _counter("results", "Pages by final group, and tries by retry group.", ["crawl", "group"], totals)
    commonest = ((name, group, islice(reasons.items(), MAX_REASONS)) for name, group, reasons in groups)
    reasons = (([name, group, reason], count) for name, group, pairs in commonest for reason, count in pairs)
    yield _counter("reasons", "The same, for the commonest reasons.", ["crawl", "group", "reason"], reasons)
    yield _gauge("open_orders", "Orders that have not ended.", ["crawl"], (([c.name], c.open) for c in crawls))
    states = (([each.name, state], each.state == state) for each in crawls for state in STATES)
    yield _gauge("crawl_state", "1 for the state that a crawl is in.", ["crawl", "state"], states)


def _pipeline_metrics(overview: Overview, written: Mapping[str, int]) -> Iterator[Metric]:
    agents, disk = overview.agents, overview.disk
    yield _gauge("workers", "Workers that run a stage.", ["stage"], (([a.stage], a.workers) for a in agents))
    yield _gauge("lag", "Records that a stage has not consumed.", ["stage"], (([a.stage], a.lag) for a in agents))
    unowned = (([each.stage], len(each.unowned)) for each in agents)
    yield _gauge("unowned_partitions", "Partitions that no worker reads.", ["stage"], unowned)
    yield _counter("records", "Records written to a topic.", ["topic"], (([t], n) for t, n in written.items()))
    sizes = [(["topics"], disk.topic_bytes), (["folder"], disk.folder_bytes), (["free"], disk.free_bytes)]
    yield _gauge("disk_bytes", "Disk that is taken, or free.", ["kind"], sizes)


def _process_metrics(pids: Sequence[int]) -> Iterator[Metric]:
    """Yields CPU time and memory. A worker's label is its number, since a process id changes with each restart."""
    usage = [([str(number)], _resource_usage(pid)) for number, pid in enumerate(pids)]
    yield _counter("worker_cpu_seconds", "CPU time.", ["worker"], ((n, use.get("cpu")) for n, use in usage))
    yield _gauge("worker_memory_bytes", "Resident memory.", ["worker"], ((n, use.get("memory")) for n, use in usage))


def _agent_metrics(workers: Sequence[Sequence[AgentStats]]) -> Iterator[Metric]:
    labels = ["worker", "stage"]
    agents = [([str(number), each.stage], each) for number, stats in enumerate(workers) for each in stats]
    times = SummaryMetricFamily("crawlpipe_agent_batch_seconds", "Time that an agent took for a batch.", labels=labels)
    for values, each in agents:
        times.add_metric(values, each.batches, each.batch_seconds)
    yield times
    depths = ((values, each.queue_depth) for values, each in agents)
    yield _gauge("agent_queue_depth", "Polls that wait in an agent's channel.", labels, depths)


def _resource_usage(pid: int) -> dict[str, float]:
    """Returns the process's CPU seconds and resident bytes, or nothing where there is no /proc."""
    samples = (each for metric in ProcessCollector(pid=lambda: pid, registry=None).collect() for each in metric.samples)
    return {_PROCESS_METRICS[each.name]: each.value for each in samples if each.name in _PROCESS_METRICS}


def _family(
    kind: type[GaugeMetricFamily | CounterMetricFamily], name: str, help_text: str, labels: list[str], samples: _Samples
) -> Metric:
    """Returns a metric with the samples whose value is known."""
    family = kind(f"crawlpipe_{name}", help_text, labels=labels)
    for label_values, value in samples:
        if value is not None:
            family.add_metric(label_values, float(value))
    return family


_gauge = partial(_family, GaugeMetricFamily)
_counter = partial(_family, CounterMetricFamily)
