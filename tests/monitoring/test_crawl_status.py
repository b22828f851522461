from crawlpipe.cli.status_text import MAX_CRAWLS, overview_lines
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.host_backlog import HostBacklog
from crawlpipe.model.partition_report import PartitionReport
from crawlpipe.monitoring.agent_status import NOT_ASKED, GroupsSnapshot, StageOffsets
from crawlpipe.monitoring.disk_usage import DiskUsage
from crawlpipe.monitoring.host_causes import host_cause
from crawlpipe.monitoring.overview import build_overview
from tests.support.memory import World, page

OFFSETS = dict.fromkeys(("admit", "fetch", "classify", "redirect"), StageOffsets({0: 4}, {0: 5, 1: 1200}))
SNAPSHOT = GroupsSnapshot({"box-7": {"fetch": [0]}}, OFFSETS)


def lines_of(world):
    overview = build_overview(world.pipeline, SNAPSHOT, world.pipeline.known_crawls(), DiskUsage(None))
    return list(overview_lines(overview))


async def test_status_names_unowned_partitions_and_admits_an_unknown_disk():
    lines = lines_of(World({}))
    assert "  fetch     1 worker    lag 1,201 on orders  no owner for partitions 1" in lines
    assert lines[-1] == "Disk: unknown, since the brokers do not say"


async def test_of_many_crawls_status_shows_a_few_that_run_and_counts_the_rest():
    world = World({"http://a.example/": page()})
    for number in range(30):
        world.configure(f"paused-{number}", state="paused")
        world.seed("http://a.example/", crawl=f"paused-{number}").seed("http://a.example/", crawl=f"busy-{number}")
    lines = lines_of(await world.run(1.2))
    shown = [line.partition(":")[0] for line in lines if " done, " in line]
    assert len(shown) == MAX_CRAWLS and all(name.startswith("busy-") for name in shown)
    assert any(line.startswith("Crawls not shown: 30 paused, 20 running, 1 without pages.") for line in lines)


def test_a_backlog_of_format_1_has_a_cause_and_a_time():
    backlog = HostBacklog("a.example", 10, 10, 3.0, "robots.txt", 1, held_until=1060.0)
    causes = [host_cause(backlog, Crawl("news"), 0, PartitionReport(0.0), NOT_ASKED, now).why for now in (1000, 1100)]
    assert causes == ["a hold that ends in 60 s", "a Crawl-delay of 3 s in robots.txt"]
    assert backlog.seconds_left(1000.0) == 90
