"""Limits that are raised, and shorter paths that are found late."""

import random

import pytest

from tests.simulation.test_faults import Chaos
from tests.support.memory import Answer, World, moved, page

A, B = "http://a.example", "http://b.example"
CHAIN = {f"{A}/{n}": page(str(n + 1)) for n in range(8)} | {f"{A}/8": page()}
FAN = {f"{A}/": page(*map(str, range(20)))} | {f"{A}/{n}": page() for n in range(20)}


def pages(world):
    return sorted(result["url"] for result in world.finals() if result["group"] == "successful")


async def test_a_raised_depth_goes_on_and_each_page_keeps_its_one_result():
    world = await World(CHAIN, "scope.max_depth=3").seed(f"{A}/0", meta={"long": "x" * 100}).run()
    assert (len(pages(world)), world.summary().cuts) == (4, {"scope.max_depth": 1})
    world.configure("default", "scope.max_depth=5")
    assert (len(pages(await world.run())), world.summary().cuts) == (6, {"scope.max_depth": 1})
    world.configure("default", "scope.max_depth=20")
    await world.run()
    assert (pages(world), world.summary().cuts, world.summary().done) == (sorted(CHAIN), {}, 9)
    assert [each["url"] for each in world.values("successful")] == sorted(CHAIN)
    assert len(world.urls) == 9 + 2
    assert {each["meta"]["long"] for each in world.finals()} == {"x" * 100}


async def test_a_change_that_raises_no_limit_fetches_nothing():
    world = await World(CHAIN | FAN, "scope.max_depth=3", "scope.max_pages=10").seed(f"{A}/0").seed(f"{A}/").run()
    requests, admitted = len(world.requests), world.summary().admitted
    world.configure("default", "politeness.delay=1")
    await world.run()
    assert (len(world.requests), world.summary().admitted, world.summary().open) == (requests, admitted, 0)


async def test_a_depth_that_was_lowered_on_a_queue_can_be_raised_again():
    world = await World(CHAIN, "politeness.delay=10").seed(f"{A}/0").run(45)
    world.configure("default", "scope.max_depth=1")
    assert (await world.run()).summary().totals["disregard"] == {"out_of_scope": 1}
    world.configure("default", "scope.max_depth=20")
    assert (pages(await world.run()), world.summary().totals["disregard"]) == (sorted(CHAIN), {})


@pytest.mark.parametrize("setting", ["scope.max_pages", "scope.max_pages_per_host"])
async def test_a_raised_budget_goes_on_and_replaces_the_results_that_it_cut(setting):
    world = await World(FAN, f"{setting}=5").seed(f"{A}/").run()
    assert (len(world.urls), world.summary().cuts) == (5, {setting: 16})
    world.configure("default", f"{setting}=12")
    assert (len((await world.run()).urls), world.summary().cuts) == (12, {setting: 9})
    world.configure("default", f"{setting}=none")
    await world.run()
    assert (sorted(world.urls), world.summary().cuts) == (sorted(FAN), {})
    assert world.summary().totals == {"successful": {"http_200": 21}, "failure": {}, "disregard": {}}
    assert not {each["id"] for each in world.values("successful")} & {each["id"] for each in world.values("disregard")}


async def test_a_seed_that_a_budget_reopened_is_still_known_by_its_id():
    world = await World(FAN, "scope.max_pages=1").seed(f"{A}/1", id=1).seed(f"{A}/2", id=2).run()
    world.configure("default", "scope.max_pages=10")
    await (await world.run()).seed(f"{A}/2", id=2).run()
    assert [(each["seed_id"], each["reason"]) for each in world.finals()] == [(1, "http_200"), (2, "http_200")]


async def test_more_cut_orders_than_one_step_holds_are_all_reopened():
    urls = [f"{A}/{n}" for n in range(1300)]
    world = await World({f"{A}/": page(*urls)}, "scope.max_pages=1", "politeness.delay=0").seed(f"{A}/").run()
    world.configure("default", "scope.max_pages=5000")
    assert (await world.run()).summary().totals["failure"] == {"http_404": 1300}


async def test_a_raised_max_bytes_fetches_the_cut_bodies_whole_and_charges_no_budget():
    web = {f"{A}/": Answer(200, "." * 3000 + '<a href="late">', (("Content-Type", "text/html"),)), f"{A}/late": page()}
    world = await World(web, "fetch.max_bytes=1000", "scope.max_pages=2").seed(f"{A}/").run()
    assert world.summary().cuts == {"fetch.max_bytes": 1}
    world.configure("default", "fetch.max_bytes=1MB")
    await world.run()
    assert (pages(world), world.final(f"{A}/")["truncated"], world.summary().cuts) == (sorted(web), False, {})


async def test_a_result_that_kafkas_limit_cut_is_not_blamed_on_max_bytes():
    web = {f"{A}/": Answer(200, "text " * 300_000, (("Content-Type", "text/plain"),))}
    assert (await World(web).seed(f"{A}/").run()).summary().cuts == {"max.message.bytes": 1}


async def test_a_cancelled_crawl_is_not_reopened_until_it_is_resumed():
    world = await World(FAN, "scope.max_pages=5").seed(f"{A}/").run()
    world.configure("default", "scope.max_pages=50", state="cancelled")
    assert len((await world.run()).urls) == 5
    world.configure("default", state="running")
    assert len((await world.run()).urls) == 21


async def test_a_limit_that_was_raised_while_no_worker_ran_applies_when_one_starts():
    world = await World(CHAIN, "scope.max_depth=3").seed(f"{A}/0").run()
    for partition in world.partitions:
        await partition.kill()
    world.configure("default", "scope.max_depth=10")
    for partition in world.partitions:
        partition.restart(keep_store=False)
    assert pages(await world.run()) == sorted(CHAIN)


def late_shortcut():
    """The long way to `near` is taken first, since the page with the short way fails once."""
    return {
        f"{A}/": page("long1", "short"),
        f"{A}/long1": page("long2"),
        f"{A}/long2": page("near"),
        f"{A}/short": [Answer(500), page("near")],
        f"{A}/near": moved(302, f"{B}/child"),
        f"{B}/child": page("grandchild"),
        f"{B}/grandchild": page("last"),
        f"{B}/last": page(),
    }


async def test_a_shorter_path_to_a_finished_page_reaches_its_descendants():
    world = await World(late_shortcut(), "scope.max_depth=4", "scope.mode=any").seed(f"{A}/").run()
    assert pages(world) == sorted(set(late_shortcut()) - {f"{A}/near"})
    assert (world.summary().cuts, world.summary().open) == ({}, 0)


async def test_a_shorter_path_fetches_nothing_again_unless_the_depth_has_cut_something():
    world = await World(late_shortcut(), "scope.mode=any").seed(f"{A}/").run()
    assert (len(world.urls), world.summary().open) == (len(late_shortcut()) + 1, 0)


async def test_a_seed_with_a_higher_depth_of_its_own_leads_further_through_finished_pages():
    world = await World(CHAIN).seed(f"{A}/0", max_depth=2).run()
    assert pages(await world.seed(f"{A}/0", max_depth=5).run()) == sorted(CHAIN)[:6]


async def test_a_page_that_cannot_be_fetched_again_keeps_its_result_and_its_cut():
    world = await World(CHAIN | {f"{A}/1": [page("2"), Answer(404)]}, "scope.max_depth=1").seed(f"{A}/0").run()
    world.configure("default", "scope.max_depth=5")
    await world.run()
    assert (world.ending(f"{A}/1"), world.summary().cuts) == (("successful", "http_200"), {"scope.max_depth": 1})


def within(links, seed, depth):
    reached = level = {seed}
    for _ in range(depth):
        level = {target for url in level for target in links[url]} - reached
        reached = reached | level
    return sorted(reached)


@pytest.mark.parametrize("seed", range(25))
async def test_a_crawl_gets_the_pages_within_its_depth_whatever_the_timing(seed):
    rng = random.Random(seed)
    urls = [f"http://h{rng.randrange(4)}.example/{n}" for n in range(80)]
    links = {url: rng.sample(urls, rng.randint(1, 3)) for url in urls}
    web = {url: [*[Answer(500)] * rng.choice([0, 0, 1]), page(*targets)] for url, targets in links.items()}
    world = World(web, "scope.mode=any", "scope.max_depth=4", "retry.backoff=10", partitions=3).seed(urls[0])
    assert pages(await world.run()) == within(links, urls[0], 4)
    world.configure("default", "scope.max_depth=7")
    chaos = Chaos(world, rng)
    for _ in range(800):
        await chaos.step()
    await chaos.calm_down()
    assert (pages(world), world.summary().open) == (within(links, urls[0], 7), 0)


async def test_a_max_bytes_that_is_raised_during_a_request_applies_to_that_page_too():
    slow = Answer(200, "." * 3000 + '<a href="late">', (("Content-Type", "text/html"),), takes=10)
    world = await World({f"{A}/": slow, f"{A}/late": page()}, "fetch.max_bytes=1000").seed(f"{A}/").run(5)
    world.configure("default", "fetch.max_bytes=100000")
    assert ((await world.run()).urls[-1], world.summary().cuts) == (f"{A}/late", {})


@pytest.mark.parametrize(("setting", "low", "high"), [("scope.max_depth", 2, 3), ("fetch.max_bytes", 1000, 100_000)])
async def test_a_page_that_was_first_fetched_as_an_asset_leads_further_too(setting, low, high):
    web = {f"{A}/": page("x", head='<img src="p">'), f"{A}/x": page("p"), f"{A}/q": page()}
    web[f"{A}/p"] = page("q", head="." * 3000)
    world = await World(web, "scope.assets=true", f"{setting}={low}").seed(f"{A}/").run()
    assert (f"{A}/q" in world.urls, list(world.summary().cuts)) == (False, [setting])
    world.configure("default", f"{setting}={high}")
    assert (f"{A}/q" in (await world.run()).urls, world.summary().cuts) == (True, {})


async def test_a_repeating_seed_is_read_whole_once_max_bytes_allows():
    whole = page("late", head="." * 3000, headers=[("ETag", '"1"')])
    web = {f"{A}/": lambda headers: Answer(304) if "If-None-Match" in headers else whole, f"{A}/late": page()}
    world = await World(web, "fetch.max_bytes=1000").seed(f"{A}/", every=100).run(50)
    world.configure("default", "fetch.max_bytes=100000")
    assert (f"{A}/late" in (await world.run(1000)).urls, world.summary().cuts) == (True, {})


@pytest.mark.parametrize(("setting", "low", "high"), [("scope.max_depth", 0, 1), ("fetch.max_bytes", 1000, 100_000)])
async def test_a_page_is_fetched_again_with_the_cookies_of_its_series(setting, low, high):
    whole = page("late", head="." * 3000)
    web = {f"{A}/": moved(302, "p", ("Set-Cookie", "s=1")), f"{A}/late": page()}
    web[f"{A}/p"] = lambda headers: whole if "Cookie" in headers else Answer(403)
    world = await World(web, f"{setting}={low}").seed(f"{A}/").run()
    world.configure("default", f"{setting}={high}")
    assert (await world.run()).summary().totals["successful"] == {"http_200": 2}
