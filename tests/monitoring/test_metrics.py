from crawlpipe.monitoring.crawl_status import CrawlStatus, SlowHost
from crawlpipe.monitoring.disk_usage import DiskUsage
from crawlpipe.monitoring.metrics import MAX_CRAWLS, MAX_REASONS, Metrics
from crawlpipe.monitoring.overview import Overview
from tests.support.operating import samples


def crawl(name, open=0, reasons=()):
    hosts = [SlowHost("slow.example", open, "a delay", 1.0)]
    return CrawlStatus(name, "running", 0, open, 0.0, None, {"failure": dict(reasons)}, {}, {}, hosts)


def exposed(*crawls):
    return Metrics(Overview(list(crawls), [], [], DiskUsage(None, free_bytes=9)), {}, [], True).text().decode()


def test_reasons_are_capped_and_the_groups_total_stays_exact():
    text = exposed(crawl("news", 1, ((f"reason_{number}", 1) for number in range(500))))
    assert samples(text, "crawlpipe_results_total") == {("news", "failure"): 500}
    assert len(samples(text, "crawlpipe_reasons_total")) == MAX_REASONS and "slow.example" not in text


def test_crawls_are_capped_and_those_with_work_are_kept():
    shown = samples(exposed(crawl("busy", 3), *(crawl(f"old-{n}") for n in range(200))), "crawlpipe_open_orders")
    assert len(shown) == MAX_CRAWLS and shown[("busy",)] == 3


def test_what_is_unknown_is_left_out():
    assert samples(exposed(), "crawlpipe_disk_bytes") == {("free",): 9}
