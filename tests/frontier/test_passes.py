"""A pass visits every known page again, and leaves the frontier no larger."""

import pickle

import pytest
from msgspec.structs import replace

from crawlpipe.agents.passes import begin_next_pass
from crawlpipe.model.passes import WHOLE_PASS_INTERVAL, reading_digest
from crawlpipe.model.settings import CrawlSettings
from tests.support.documents import cached
from tests.support.memory import Answer, World, moved, page

A = "https://a.example"


async def crawled(web, *settings, **seed):
    return await World(web, "politeness.delay=0", *settings).seed(f"{A}/", **seed).run()


async def refresh(world):
    """Returns the paths that the pass requested, sorted."""
    world.requests.clear()
    await begin_next_pass(world.pipeline, world.named("default"))
    await world.run()
    assert world.summary().open == 0
    return sorted(url.removeprefix(A) for url in world.urls)


def totals(world):
    return {reason: count for reasons in world.summary().totals.values() for reason, count in reasons.items()}


async def test_known_pages_are_asked_for_conditionally_and_new_links_are_followed():
    web = {f"{A}/": cached(page("/a", "/b")), f"{A}/a": cached(page()), f"{A}/b": cached(page()), f"{A}/new": page()}
    world = await crawled(web)
    web[f"{A}/b"] = cached(page("/new", "/a"))
    assert await refresh(world) == ["/", "/a", "/b", "/new"]
    assert totals(world) == {"http_200": 2, "not_modified": 2}
    first, second = world.tries(f"{A}/b")
    assert (second["attempt"], second["earlier"]["id"]) == (1, first["id"]) and second["id"] != first["id"]


async def test_a_page_that_has_lost_its_links_is_still_visited():
    world = await crawled(web := {f"{A}/": page("/a"), f"{A}/a": page()})
    web[f"{A}/"] = page()
    assert [await refresh(world) for _ in range(3)] == [["/", "/a"]] * 3


async def test_a_url_that_failed_is_tried_again_while_a_page_that_answers_304_links_to_it():
    world = await crawled(web := {f"{A}/": cached(page("/late"))})
    for _ in range(WHOLE_PASS_INTERVAL + 2):
        assert await refresh(world) == ["/", "/late"]
    web[f"{A}/late"] = page()
    await refresh(world)
    assert totals(world) == {"http_200": 1, "not_modified": 1}


async def test_a_dead_url_is_dropped_once_no_page_links_to_it_and_comes_back_with_a_link():
    world = await crawled(web := {f"{A}/": page("/a"), f"{A}/a": page()})
    web[f"{A}/"], web[f"{A}/a"] = page(), Answer(404)
    assert [await refresh(world) for _ in range(2)] == [["/", "/a"], ["/"]]
    web[f"{A}/"], web[f"{A}/a"] = page("/a"), page()
    assert await refresh(world) == ["/", "/a"]
    assert len({each["id"] for each in world.tries(f"{A}/a")}) == 3


async def test_an_unlinked_page_outlasts_a_server_error():
    world = await crawled(web := {f"{A}/": page("/a"), f"{A}/a": page()}, "retry.attempts=1")
    web[f"{A}/"], web[f"{A}/a"] = page(), Answer(500)
    assert [set(await refresh(world)) for _ in range(3)] == [{"/", "/a"}] * 3


async def test_every_tenth_pass_asks_without_conditions_and_so_finds_what_a_wrong_etag_hides():
    def lying(asked):
        return Answer(304) if "If-None-Match" in asked else page(*links, headers=[("ETag", "1")])

    links = []
    world = await crawled({f"{A}/": lying, f"{A}/new": page()})
    links.append("/new")
    passes = [await refresh(world) for _ in range(WHOLE_PASS_INTERVAL)]
    assert passes == [["/"]] * (WHOLE_PASS_INTERVAL - 1) + [["/", "/new"]]


async def test_a_change_of_the_scope_makes_the_next_pass_unconditional():
    world = await crawled({f"{A}/": cached(page("/a")), f"{A}/a": cached(page())}, "scope.deny=/a$")
    world.configure("default", "scope.deny=none")
    assert await refresh(world) == ["/", "/a"]
    world.configure("default", "politeness.delay=1")
    await refresh(world)
    assert totals(world) == {"not_modified": 2}


async def test_state_does_not_grow_with_redirects_sitemaps_and_links_that_change_every_time():
    def home(_):
        visits.append(None)
        return page("/old", "/a", f"/token{len(visits)}")

    visits, listing = [], f"<urlset><url><loc>{A}/listed</loc></url></urlset>"
    web = {f"{A}/": moved(301, "/home"), f"{A}/home": home, f"{A}/old": moved(302, "/a"), f"{A}/a": page()}
    web |= {f"{A}/sitemap.xml": cached(Answer(200, listing)), f"{A}/listed": page()}
    world, sizes = await crawled(web, "scope.sitemaps=true"), []
    for _ in range(6):
        paths = await refresh(world)
        assert [each for each in paths if "token" not in each] == [
            "/",
            "/a",
            "/home",
            "/listed",
            "/old",
            "/sitemap.xml",
        ]
        sizes.append(sum(not entry.order.shared for entry in world.entries()))
        assert sum(result["answers_seed"] for result in world.finals()) == 1
        assert sum(totals(world).values()) == len(world.finals())
    assert len(set(sizes[1:])) == 1


async def test_a_pass_reads_robots_txt_again_once():
    world = await crawled(web := {f"{A}/": page("/a", "/b"), f"{A}/a": page(), f"{A}/b": page()})
    web[f"{A}/robots.txt"] = Answer(200, "User-agent: *\nDisallow: /a")
    assert await refresh(world) == ["/", "/b"]
    assert len(world.requests) == 3


async def test_known_pages_cost_no_budget_again_and_new_ones_get_what_is_left():
    web = {f"{A}/": page("/a"), f"{A}/a": page(), f"{A}/b": page(), f"{A}/c": page()}
    world = await crawled(web, "scope.max_pages=3")
    web[f"{A}/"] = page("/a", "/b", "/c")
    assert [await refresh(world) for _ in range(2)] == [["/", "/a", "/b"]] * 2
    assert (totals(world), world.summary().cuts) == ({"http_200": 3, "over_budget": 1}, {"scope.max_pages": 1})


async def test_a_depth_limit_can_still_be_raised_after_a_304():
    web = {f"{A}/": cached(page("/a")), f"{A}/a": cached(page("/b")), f"{A}/b": page()}
    world = await crawled(web, "scope.max_depth=1")
    await refresh(world)
    assert (totals(world), world.summary().cuts) == ({"not_modified": 2}, {"scope.max_depth": 1})
    world.configure("default", "scope.max_depth=2")
    assert (await world.run()).ending(f"{A}/b") == ("successful", "http_200")


async def test_a_page_that_was_first_an_asset_is_still_read_for_its_links():
    web = {f"{A}/": page("/a", head='<img src="/both">'), f"{A}/a": page("/both"), f"{A}/both": page()}
    world = await crawled(web, "scope.assets=true")
    web[f"{A}/both"] = page("/new")
    assert "/new" in await refresh(world)


@pytest.mark.parametrize("trouble", [Answer(503), Answer(fault="connect_error")])
async def test_the_pass_after_one_that_gave_the_site_up_tries_it_again_at_once(trouble):
    web = {f"{A}/": page(*(f"/{n}" for n in range(15))), **{f"{A}/{n}": page() for n in range(15)}}
    world, healthy = await crawled(web, "retry.outage=60"), dict(web)
    web.update(dict.fromkeys([*web, f"{A}/robots.txt"], trouble))
    await refresh(world)
    assert world.summary().totals["successful"] == {}
    web.clear()
    web.update(healthy)
    await refresh(world)
    assert totals(world) == {"http_200": 16}


async def test_a_pass_over_many_pages_survives_its_owner_at_any_step(monkeypatch):
    monkeypatch.setattr("crawlpipe.frontier.frontier.STEP", 4)
    web = {f"{A}/": page(*(f"/{n}" for n in range(20))), **{f"{A}/{n}": page() for n in range(20)}}
    world = await crawled(web)
    await begin_next_pass(world.pipeline, world.named("default"))
    for number in range(12):
        await world.run(0.35)
        for partition in world.partitions:
            await partition.kill()
            partition.restart(keep_store=number % 2)
    await world.run()
    assert totals(world) == {"http_200": 21}
    assert {entry.pass_number for entry in world.entries() if not entry.order.shared} == {1}


def test_the_digest_of_the_settings_is_the_same_in_a_child_process():
    assert reading_digest(pickle.loads(pickle.dumps(CrawlSettings()))) == reading_digest(CrawlSettings())


async def test_a_requeued_order_does_not_outlast_its_pass():
    world = await crawled({f"{A}/": page("/a"), f"{A}/a": page()})
    (first,) = [entry.order for entry in world.entries() if entry.order.url == f"{A}/a"]
    world.tell(replace(first, id="again", refetch=True))
    assert totals(await world.run()) == {"http_200": 3}
    assert (await refresh(world), totals(world)) == (["/", "/a"], {"http_200": 2})
