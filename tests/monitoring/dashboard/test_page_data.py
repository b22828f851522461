import msgspec
import pytest

from crawlpipe.model.frontier_messages import HostCommand
from crawlpipe.model.partition_time import UNTIL_CLEARED
from crawlpipe.monitoring import recent_results
from crawlpipe.monitoring.agent_status import NOT_ASKED
from crawlpipe.monitoring.crawl_list import CrawlList
from crawlpipe.monitoring.dashboard import page_data
from crawlpipe.monitoring.dashboard.page_data import PageData
from tests.support.memory import Answer, World, page

A = "http://a.example"


@pytest.fixture
async def world(monkeypatch):
    world = World({})

    async def read_at(_, topic, places):
        return {place: world.log.topics[topic][0][place.offset] for place in places}

    monkeypatch.setattr(recent_results.LogReader, "read_at", read_at)
    monkeypatch.setattr(page_data, "time", type("Time", (), {"time": lambda: world.now}))
    world.crawl_list, world.page = CrawlList(world.pipeline), PageData(world.pipeline)
    return world


async def of_all(world):
    return await world.page.of_all(world.crawl_list.read(), NOT_ASKED)


async def of_crawl(world, reason=None):
    return await world.page.of_crawl(world.named("default"), NOT_ASKED, reason)


async def test_a_rare_reason_is_found_behind_many_later_failures_and_the_rest_are_counted(world):
    world.web |= {f"{A}/": page(*range(60), head="<title>Home</title>"), f"{A}/0": Answer(403)}
    await world.seed(f"{A}/").run()
    shown, rare = await of_crawl(world), await of_crawl(world, "http_403")
    assert shown["failures"][0].url == f"{A}/59" and len(shown["failures"]) + shown["more_failures"] == 60
    assert ([each.url for each in rare["failures"]], rare["more_failures"]) == ([f"{A}/0"], 0)
    assert [each.title for each in shown["pages"]] == ["Home"]


async def test_a_page_is_listed_as_retried_only_until_its_next_try_ends(world):
    world.web[f"{A}/"] = [Answer(500), page()]
    assert [each.reason for each in (await of_crawl(await world.seed(f"{A}/").run(4)))["retrying"]] == ["http_500"]
    assert (await of_crawl(await world.run()))["retrying"] == []


async def test_a_forgotten_crawls_failures_go_at_once(world):
    await world.seed(f"{A}/gone", crawl="old").seed(f"{A}/lost").run()
    assert {each.crawl for each in (await of_all(world))["failures"]} == {"old", "default"}
    world.configure("old", incarnation=1, state="forgotten")
    shown = await of_all(world)
    assert ([each.crawl for each in shown["failures"]], shown["totals"]["failed"]) == (["default"], 1)


async def test_restricted_hosts_are_listed_with_no_queue_or_a_paused_crawl_until_that_ends(world):
    world.web[f"{A}/"] = Answer(429, headers=(("Retry-After", "600"),))
    for command in (HostCommand("b.example", block=True), HostCommand("c.example", delay=5.0)):
        world.tell(command)
    await world.seed(f"{A}/").run(5)
    world.configure("default", state="paused")
    assert (await of_all(await world.run(2)))["restricted"] == [
        {"host": "b.example", "why": "an operator's block, until it is cleared", "crawls": []},
        {"host": "c.example", "why": "an operator's delay of 5 s", "crawls": []},
        {"host": "a.example", "why": "the server's Retry-After, which ends in 10 min", "crawls": ["default"]},
    ]
    world.tell(HostCommand("b.example", clear=True))
    assert [each["host"] for each in (await of_all(await world.run(700)))["restricted"]] == ["c.example"]


async def test_the_data_does_not_grow_with_the_crawls_and_says_what_it_leaves_out(world):
    sizes = []
    for numbers in (range(100, 200), range(200, 500)):
        for number in numbers:
            world.tell(HostCommand(f"{number}.example", hold_until=UNTIL_CLEARED))
            world.seed(f"http://{number}.example/", crawl=f"c{number}").seed(f"http://gone{number}.example/")
        sizes.append(len(msgspec.json.encode(shown := await of_all(await world.run(60)))))
    assert sizes[1] < 1.02 * sizes[0]
    assert len(shown["restricted"]) + shown["more_restricted"] == len(shown["hosts"]) + shown["queued_elsewhere"] == 400
    assert page_data.MAX_CRAWLS + sum(shown["more_crawls"].values()) == shown["totals"]["crawls"] == 401


async def test_settings_are_shown_without_the_values_of_headers(world):
    world.configure("default", "politeness.delay=2", "fetch.headers.X-Team=hush")
    settings = (await of_crawl(world))["settings"]
    assert settings["politeness.delay"] == 2 and "hush" not in str(settings) and len(settings) == 2
