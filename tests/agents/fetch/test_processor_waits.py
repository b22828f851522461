"""Crawls with different `use` on the same workers, and workers that lack a processor."""

from itertools import pairwise

import pytest

from crawlpipe import before_fetch, on_redirect, on_response
from crawlpipe.cli.status_text import current_wait, status_lines
from crawlpipe.monitoring.crawl_status import crawl_status
from crawlpipe.processors.loading import load_processors
from tests.support.handlers import classify_agent, redirect_agent
from tests.support.memory import Answer, World, moved, page

A, B = "http://a.example", "http://b.example"
WEB = {f"{A}/": moved(301, "/1"), f"{A}/1": page("2"), f"{A}/2": page(), f"{B}/": page()}
DAY = 86_400


@on_response
def prices(page):
    page.data["priced"] = True


def status(world, name="default"):
    return crawl_status(world.pipeline, world.named(name), world.now)


def priced(world):
    return [
        each["url"] for each in world.finals() if each["crawl"] == "default" and each["data"] and each["status"] == 200
    ]


def give_later_stages(world, *processors, topics=("fetched", "redirects")):
    chains = load_processors((), processors)
    agents = {
        "fetched": classify_agent(world.log, world.crawls, chains.on_response),
        "redirects": redirect_agent(world.log, world.crawls, chains.on_redirect),
    }
    world.agents |= {topic: agents[topic] for topic in topics}


@pytest.mark.parametrize("point", [before_fetch, on_response, on_redirect])
async def test_a_broken_processor_touches_only_the_crawls_that_use_it(point):
    @point
    def broken(_):
        raise ZeroDivisionError

    world = World(WEB, processors=[broken, prices])
    for name, use in {"theirs": "broken", "ours": "prices", "plain": "none", "default": "all"}.items():
        world.configure(name, f"use={use}")
        world.seed(f"{A}/", crawl=name)
    finals = (await world.run()).finals()
    assert {each["crawl"] for each in finals if each["reason"] == "processor_error"} == {"theirs", "default"}
    pages = [(each["crawl"], each["data"]) for each in finals if each["group"] == "successful"]
    assert sorted(pages, key=str) == [("ours", {"priced": True})] * 2 + [("plain", None)] * 2


async def waiting_world():
    world = await World(WEB, "use=prices").seed(f"{A}/").seed(f"{B}/", crawl="other").run(DAY)
    assert [each.url for each in world.requests] == [f"{B}/robots.txt", f"{B}/"]
    assert (world.summary().open, world.tries(f"{A}/"), world.summary("other").done) == (1, [], 1)
    return world


async def test_a_crawl_whose_processor_is_lacking_makes_no_request_and_status_says_why():
    world = await waiting_world()
    why = "workers whose processors include prices, which `use` names"
    assert (status(world).state, current_wait(status(world)), status(world).hosts[0].why) == ("running", why, why)
    assert list(status_lines(status(world)))[-2:] == [f"  It waits for {why}.", "  a.example: 1 queued"]
    assert status(world, "other").waiting_for is None


@pytest.mark.parametrize("keep_store", [True, False])
async def test_it_goes_on_once_the_workers_have_the_processor(keep_store):
    world = await waiting_world()
    world.processors = load_processors((), [prices])
    world.agents = world.new_agents()
    for partition in world.partitions:
        await partition.kill()
        partition.restart(keep_store)
    await world.run(0)
    assert (status(world).open, status(world).waiting_for) == (1, None)
    assert priced(await world.run()) == [f"{A}/1", f"{A}/2"]


@pytest.mark.parametrize(
    ("flags", "fields", "last"), [(["use=none"], {}, "http_200"), ([], {"state": "cancelled"}, "cancelled")]
)
async def test_it_ends_once_its_use_is_changed_or_it_is_cancelled(flags, fields, last):
    world = await waiting_world()
    world.configure("default", *flags, **fields)
    await world.run()
    assert (world.summary().open, world.finals()[-1]["reason"], status(world).waiting_for) == (0, last, None)


async def held_world(topic, seconds):
    world = World(WEB, "use=prices", "retry.attempts=2", "groups.processor_missing=failure", processors=[prices])
    give_later_stages(world, topics=[topic])
    return await world.seed(f"{A}/").seed(f"{B}/", crawl="other").run(seconds)


@pytest.mark.parametrize("topic", ["fetched", "redirects"])
async def test_a_later_stage_that_lacks_it_holds_the_crawl_ever_longer(topic):
    world = await held_world(topic, 4 * 3600)
    times = [each.began for each in world.requests if each.url == f"{A}/"]
    gaps = [round(after - before) for before, after in pairwise(times)]
    assert gaps == [30, 60, 120, 240, 480, 960, 1920, 3600, 3600]
    assert (world.summary().done, world.summary("other").done) == (0, 1)
    assert world.tries(f"{A}/")[-1]["detail"] == "The crawl's `use` names prices, which this worker lacks."
    why = "classify and redirect workers whose processors include prices, which `use` names; the next try is in "
    assert status(world).waiting_for.startswith(why)
    give_later_stages(world, prices)
    assert (priced(await world.run()), status(world).waiting_for) == ([f"{A}/1", f"{A}/2"], None)


async def test_a_hold_spares_the_crawls_other_pages():
    world = World({}, "use=prices", processors=[prices])
    give_later_stages(world)
    for number in range(50):
        world.seed(f"{A}/{number}")
    assert (await world.run(29)).urls == [f"{A}/0"]


async def test_a_change_of_settings_ends_a_hold():
    world = await held_world("fetched", 2000)
    world.configure("default", "use=none")
    assert (await world.run(5)).summary().done == 3


async def test_the_tries_without_the_processor_spend_no_attempt():
    world = await held_world("fetched", 2000)
    world.web = WEB | {f"{A}/": [Answer(503), page()]}
    world._visits.clear()
    give_later_stages(world, prices)
    assert (await world.run()).ending(f"{A}/") == ("successful", "http_200")


async def test_a_visit_for_links_alone_holds_the_crawl_too():
    world = await World(WEB, "use=prices", "scope.max_depth=0", processors=[prices]).seed(f"{A}/1").run()
    give_later_stages(world)
    world.configure("default", "scope.max_depth=1")
    assert (await world.run(3600)).urls == [f"{A}/1"] * 8
