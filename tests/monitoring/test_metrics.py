import os

from crawlpipe.kafka.agent_stats import AgentStats
from crawlpipe.monitoring.crawl_status import CrawlStatus, SlowHost
from crawlpipe.monitoring.disk_usage import DiskUsage
from crawlpipe.monitoring.metrics import MAX_CRAWLS, MAX_REASONS, Metrics, covered_crawls
from crawlpipe.monitoring.overview import Overview
from tests.support.operating import samples


def crawl(name, open=0, reasons=()):
    hosts = [SlowHost("slow.example", open, "a delay", 1.0, "delay")]
    return CrawlStatus(name, "running", 0, open, 0.0, None, {"failure": dict(reasons)}, {}, {}, hosts)


def exposed(*crawls, workers=()):
    return Metrics(Overview(list(crawls), [], [], DiskUsage(None, free_bytes=9)), {}, workers, True).text().decode()


def test_reasons_are_capped_and_the_groups_total_stays_exact():
    text = exposed(crawl("news", 1, ((f"reason_{number}", 1) for number in range(500))))
    assert samples(text, "crawlpipe_results_total") == {("news", "failure"): 500}
    assert len(samples(text, "crawlpipe_reasons_total")) == MAX_REASONS and "slow.example" not in text


def test_crawls_are_capped_and_those_with_work_are_kept():
    covered = covered_crawls([*(crawl(f"old-{n}") for n in range(200)), crawl("busy", 3)])
    shown = samples(exposed(*covered), "crawlpipe_open_orders")
    assert len(shown) == MAX_CRAWLS and shown[("busy",)] == 3


def test_each_agent_has_a_batch_time_and_a_queue_depth_under_its_workers_number():
    first = [AgentStats("fetch", 4, 0.5, queue_depth=2), AgentStats("classify", 3, 1.25)]
    third = [AgentStats("classify", 7, 2.0, queue_depth=1)]
    text = exposed(workers=[(os.getpid(), agents) for agents in (first, [], third)])  # The second has no figures yet.
    labels = [("fetch", "0"), ("classify", "0"), ("classify", "2")]
    assert samples(text, "crawlpipe_agent_batch_seconds_count") == dict(zip(labels, [4, 3, 7], strict=True))
    assert samples(text, "crawlpipe_agent_batch_seconds_sum") == dict(zip(labels, [0.5, 1.25, 2.0], strict=True))
    assert samples(text, "crawlpipe_agent_queue_depth") == dict(zip(labels, [2, 0, 1], strict=True))
    assert "# TYPE crawlpipe_agent_batch_seconds summary" in text and "# TYPE crawlpipe_agent_queue_depth gauge" in text


def test_what_is_unknown_is_left_out():
    assert samples(exposed(), "crawlpipe_disk_bytes") == {("free",): 9}
