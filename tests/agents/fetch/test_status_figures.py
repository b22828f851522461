import pytest

from crawlpipe.model.frontier_messages import HostCommand
from tests.support.memory import Answer, World, page

A, B = "http://a.example", "http://b.example"


def site(origin, pages):
    return {f"{origin}/": page(*range(pages))} | {f"{origin}/{n}": page() for n in range(pages)}


def published(world):
    return world.pipeline.progress.summary(world.named("default").id)


async def test_a_checkpoint_gives_the_rate_and_the_slowest_hosts():
    world = await World(site(A, 300) | site(B, 200), partitions=1).seed(f"{A}/").seed(f"{B}/").run(60)
    summary = published(world)
    assert summary.rate(world.now) == pytest.approx(2 / 0.6, rel=0.1)  # Each takes 0.1 s, and then the delay.
    assert [each.host for each in summary.counts[0].backlog] == ["a.example", "b.example"]
    assert sum(each.open for each in summary.counts[0].backlog) == summary.open


@pytest.mark.parametrize(
    ("changes", "operator", "delay", "source"),
    [
        ({}, None, 0.5, "crawl"),
        ({f"{A}/robots.txt": Answer(200, "User-agent: *\nCrawl-delay: 2")}, None, 2, "robots.txt"),
        ({}, 3.0, 3, "operator"),
        ({f"{A}/{n}": Answer(500) for n in range(300)}, None, 30, "setbacks"),
    ],
)
async def test_a_queue_names_who_set_its_delay(changes, operator, delay, source):
    world = World(site(A, 300) | changes).seed(f"{A}/")
    world.tell(HostCommand("a.example", delay=operator))
    (backlog,) = published(await world.run(100)).counts[0].backlog
    assert (backlog.delay, backlog.delay_source) == (delay, source)
