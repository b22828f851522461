"""A pipeline that runs for a year: its state grows with the live URLs only."""

import json
import random
from collections import Counter

import pytest

from crawlpipe.model.frontier_messages import HostCommand
from tests.simulation.test_faults import Chaos
from tests.support.memory import START, Answer, World, moved, page

A, B = "http://a.example", "http://b.example"
DAY = 86_400
FEEDS = {f"{A}/feed": page("1", "2"), f"{A}/moved": moved(302, f"{B}/feed"), f"{B}/feed": page()}
META = {"note": "x" * 5000}


def stored(world):
    """The records and bytes that compaction would keep, by topic, and the rows of the local stores."""
    sizes = Counter()
    for partition in world.partitions:
        for topic in ("frontier", "hosts", "progress"):
            values = list(filter(None, world.log.compacted(topic, partition.number).values()))
            sizes.update({topic: len(values), "bytes": sum(map(len, values))})
        for table in ("entries", "records", "schedule"):
            sizes["rows"] += partition.store._db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
    return sizes


async def short_crawl(world, name):
    """Crawls a host of its own and one that all share, and is forgotten."""
    own = f"http://{name}.example"
    world.web |= {f"{own}/": page("1", "2"), f"{own}/robots.txt": moved(301, f"{B}/robots.txt")}
    world.configure(name, "scope.max_pages=3")
    await world.seed(f"{own}/", crawl=name, meta=META).seed(f"{A}/feed", crawl=name).run(100)
    assert world.summary(name).done == 6
    world.configure(name, incarnation=1, state="forgotten")


async def test_a_year_of_repeating_seeds_and_forgotten_crawls_leaves_the_state_of_the_first_month():
    world, sizes = World(dict(FEEDS)), []
    world.seed(f"{A}/feed", every=DAY / 4, meta=META).seed(f"{A}/moved", every=DAY / 4)
    for day in range(365):
        await short_crawl(world, f"day{day}")
        await world.run(START + (day + 1) * DAY - world.now)
        sizes.append(stored(world))
    assert world.urls.count(f"{B}/feed") >= 4 * 364
    first_month = {name: max(each[name] for each in sizes[:30]) for name in sizes[-1]}
    assert all(sizes[-1][name] <= first_month[name] * (1.05 if name == "bytes" else 1) + 2 for name in first_month)


async def test_nothing_is_left_of_a_forgotten_crawl_after_ten_days():
    world = World(dict(FEEDS))
    await short_crawl(world, "only")
    await world.run(10 * DAY)
    for each in world.partitions:  # The real loop wakes every few seconds.
        await each.loop.put([])
    await world.run()
    assert (stored(world)["frontier"], stored(world)["hosts"], stored(world)["progress"]) == (
        0,
        0,
        4,
    )  # Positions, reports.


async def test_a_hosts_records_stay_while_it_is_held_blocked_or_has_work():
    held = Answer(429, headers=(("Retry-After", str(30 * DAY)),))
    world = World({f"{A}/": held, "http://c.example/": page("1")}, "politeness.delay=5")
    world.tell(HostCommand("b.example", block=True))
    await world.seed(f"{A}/").seed("http://c.example/").run(12)
    world.configure("default", state="paused")
    await world.run(20 * DAY)
    await world.seed(f"{A}/2", crawl="later").seed(f"{B}/", crawl="later").run()
    assert {each["reason"] for each in world.finals() if each["crawl"] == "later"} == {
        "host_unreachable",
        "blocked_host",
    }
    assert any(world.log.compacted("hosts", each.number).get("http://c.example") for each in world.partitions)


async def test_robots_txt_is_fetched_again_after_its_record_has_been_deleted():
    world = await World(FEEDS).seed(f"{A}/1").run()
    await world.run(20 * DAY)
    await (await world.seed(f"{B}/").run()).seed(f"{A}/2").run()
    assert [each.url for each in world.requests].count(f"{A}/robots.txt") == 2
    assert world.summary().open == 0


async def test_a_seeds_meta_is_stored_once_and_comes_back_on_every_page():
    world = await World({f"{A}/": page(*map(str, range(100)))}).seed(f"{A}/", meta=META).run()
    assert [each["meta"] for each in world.finals()] == [META] * 101
    assert stored(world)["bytes"] < 3 * len(json.dumps(META)) + 101 * 1000


@pytest.mark.parametrize("seed", range(10))
async def test_faults_neither_stop_nor_double_a_repeating_seed(seed):
    world = World(FEEDS, "politeness.delay=0.1", partitions=3).seed(f"{A}/moved", every=2, id=1)
    chaos = Chaos(world, random.Random(seed))
    for _ in range(3000):
        await chaos.step()
    world.log.commit("fetched", 0)  # As when Kafka has expired the group's offsets.
    for partition in world.partitions:
        partition.slow_checkpoints = False
        partition.advance_checkpoint()
    before = len((await world.run(10)).urls)
    assert 2 * 40 <= len((await world.run(100)).urls) - before <= 2 * 50
    assert stored(world)["frontier"] < 20


async def test_a_page_writes_as_much_beside_two_thousand_crawls_on_its_host_as_alone():
    async def bytes_for_pages(others):
        world = World({f"{A}/": page(*map(str, range(30)))}, "politeness.delay=1", partitions=1)
        for n in range(others):
            world.configure(f"c{n}", "politeness.delay=0")
            world.seed(f"{A}/c{n}", crawl=f"c{n}", **({"every": DAY} if n % 2 else {}))
        await world.run(3000)
        written = lambda: sum(len(r.value or b"") for t in ("hosts", "progress") for r in world.log.topics[t][0])  # noqa: E731
        before = written()
        assert (await world.seed(f"{A}/").run(100)).summary().done == 31
        return written() - before

    assert await bytes_for_pages(2000) < 1.3 * await bytes_for_pages(0)


async def test_many_crawls_on_one_host_take_turns():
    world = World({f"{A}/{n}": page(f"{n}/next") for n in range(40)}, partitions=1)
    for n in range(40):
        world.seed(f"{A}/{n}", crawl=f"c{n}")
    await world.run()
    assert sorted(world.urls[:40]) == sorted(f"{A}/{n}" for n in range(40))
    assert set(world.gaps("a.example")) == {0.5}
