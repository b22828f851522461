from types import SimpleNamespace

import pytest

from crawlpipe.cli.status_text import overview_lines
from crawlpipe.model.crawl_summary import summarize
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.progress import CrawlCounts
from crawlpipe.monitoring.crawl_status import crawl_status
from crawlpipe.monitoring.disk_usage import DiskUsage
from crawlpipe.monitoring.host_status import UNTIL_CLEARED
from crawlpipe.monitoring.overview import GroupsSnapshot, StageOffsets, build_overview

NOW = 1000.0


def status_with(**backlog):
    host = {"host": "a.example", "open": 10, "queued": 10, "delay": 0.0, "delay_source": "crawl", "connections": 1}
    counts = CrawlCounts("news 0", queued=10, backlog=[HostBacklog(**host | backlog)], at=NOW, rate=5.0)
    progress = SimpleNamespace(summary=lambda crawl_id: summarize(crawl_id, [counts]))
    pipeline = SimpleNamespace(progress=progress, is_finished=lambda crawl: False, document_figures=lambda crawl: None)
    return crawl_status(pipeline, Crawl("news"), NOW)


@pytest.mark.parametrize(
    ("backlog", "why", "seconds_left"),
    [
        ({}, "the server, on 1 connection", 2),
        ({"delay": 3.0, "delay_source": "robots.txt"}, "a Crawl-delay of 3 s in robots.txt", 30),
        ({"delay": 4.0, "delay_source": "setbacks"}, "a delay of 4 s after repeated failures", 40),
        ({"delay": 1.0, "held_until": NOW + 60}, "a hold that ends in 60 s", 70),
        ({"operator_hold": NOW + 600}, "an operator's hold that ends in 10 min", 600),
        ({"operator_hold": UNTIL_CLEARED}, "an operator's hold, until it is cleared", None),
        ({"queued": 0, "retry_at": NOW + 15}, "tries that are due within 15 s", 15),
    ],
)
def test_a_host_says_why_it_holds_a_crawl_up_and_bounds_the_time_left(backlog, why, seconds_left):
    status = status_with(**backlog)
    assert (status.hosts[0].why, status.seconds_left) == (why, seconds_left)


def test_status_names_unowned_partitions_and_admits_an_unknown_disk():
    offsets = dict.fromkeys(("admit", "fetch", "classify", "redirect"), StageOffsets({0: 4}, {0: 5, 1: 1200}))
    lines = list(
        overview_lines(build_overview(GroupsSnapshot({"box-7": {"fetch": [0]}}, offsets), [], DiskUsage(None)))
    )
    assert "  fetch     1 worker    lag 1,201 on orders  no owner for partitions 1" in lines
    assert lines[-1] == "Disk: unknown, since the brokers do not say"
