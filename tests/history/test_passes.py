"""What the history commands make of a crawl with several passes, in memory."""

from collections import Counter

import pytest
from msgspec.structs import replace

import crawlpipe
from crawlpipe.history.log.documents import read_documents
from crawlpipe.history.log.filters import ResultFilter
from crawlpipe.history.log.frontier_entries import open_frontier_entries
from crawlpipe.history.replay.from_fetched import open_fetched_replay
from crawlpipe.history.replay.from_seeds_or_orders import open_spool, orders_for, spool_orders
from crawlpipe.history.replay.requeue import matching_visits, requeue_order
from crawlpipe.kafka.consume.crawl_table import crawl_message
from crawlpipe.model.crawls import Pass
from crawlpipe.model.document_updates import EndOfPass, update_message
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.groups import Group
from tests.support.documents import IndexWorld, article, cached
from tests.support.memory import Answer, World, moved, page
from tests.support.memory_reader import MemoryReader

HOME = "http://a.example/"


@crawlpipe.on_response
def words(page):
    for word in page.css("b"):
        page.emit({"word": word.text()})


def saying(word, *links):
    return cached(page(*links, head=f"<title>{word}</title><b>{word}</b>"))


def paths(rows, *fields):
    return sorted(tuple(str(row[name]).removeprefix(HOME) for name in fields) for row in rows)


async def refresh(world, last_whole=0, **changes):
    world.web.update({HOME + path: answer for path, answer in changes.items()})
    world.configure("default", latest_pass=Pass(world.named("default").latest_pass.number + 1, last_whole=last_whole))
    return await world.run()


async def crawled(*settings):
    web = {HOME: saying("home", "/same", "/edited", "/gone", "/down", "/old"), f"{HOME}old": moved(301, "/new")}
    web |= {HOME + name: saying(name, "/") for name in ("same", "edited", "gone", "down", "new")}
    return await World(web, "retry.attempts=1", *settings, processors=[words]).seed(HOME).run()


@pytest.fixture
async def world():
    world = await refresh(await crawled(), edited=saying("again", "/same"), gone=Answer(404), down=Answer(503))
    return await refresh(world)


async def requeue(world, **wanted):
    with open_frontier_entries(MemoryReader(world, compacted=False), crawl := world.named("default")) as entries:
        await entries.load()
        orders = [requeue_order(entries, each, crawl) for each in matching_visits(entries, ResultFilter(**wanted), {})]
    for order in orders:
        world.tell(order)
    await world.run()
    return sorted(order.url.removeprefix(HOME) for order in orders)


async def replay(world, name="copy"):
    new = replace(world.named(name), settings=world.named("default").settings)
    world.log.append(crawl_message(new))
    world.follow(world.crawls, 0)
    reader = MemoryReader(world, compacted=False)
    async with open_fetched_replay(reader, world.named("default")) as replayed:
        await replayed.run(await reader.retained("fetched"), new, world.processors)
        await world.log.publish([*replayed.page_updates, *replayed.verdict_messages()])
        changes = list(replayed.changes())
    await world.run()
    return changes


async def test_pages_are_the_latest_pass_and_agree_with_the_totals(world, exported):
    rows, totals = await exported(world, "pages"), world.summary().totals
    assert Counter((row["group"], row["reason"]) for row in rows) == {
        (group, reason): count for group, reasons in totals.items() for reason, count in reasons.items()
    }
    unchanged = [(path, "not_modified") for path in ("", "edited", "new", "same")]
    latest = sorted([*unchanged, ("down", "http_503"), ("gone", "http_404"), ("old", "redirected")])
    assert paths(await exported(world, "pages", latest=True), "url", "reason") == latest
    assert paths(rows, "url", "reason") == sorted([*latest, ("new", "already_seen")])


async def test_a_filter_finds_nothing_of_an_earlier_pass(world, exported):
    assert await exported(world, "pages", wanted=ResultFilter([Group.SUCCESSFUL])) == []


async def test_a_pass_that_no_worker_has_begun_has_no_results_yet(world, exported):
    for partition in world.partitions:
        await partition.kill()
    world.configure("default", latest_pass=Pass(3))
    assert await exported(world, "pages") == await exported(world, "pages", latest=True) == []
    assert [row["final_url"] for row in await exported(world, "seeds")] == [None]


@pytest.mark.parametrize("settings", [(), ("groups.not_modified=successful",)])
async def test_an_unchanged_page_keeps_its_links_and_records_and_a_gone_one_does_not(exported, settings):
    world = await refresh(await crawled(*settings), edited=saying("again", "/same"), gone=Answer(404), down=Answer(503))
    await refresh(world)
    assert sorted(row["word"] for row in await exported(world)) == ["again", "down", "home", "new", "same"]
    assert paths(await exported(world, "links"), "page", "url", "status", "title", "hops") == [
        ("", "down", "503", "None", "0"),
        ("", "edited", "200", "again", "0"),
        ("", "gone", "404", "None", "0"),
        ("", "old", "200", "new", "1"),
        ("", "same", "200", "same", "0"),
        ("edited", "same", "200", "same", "0"),
        ("new", "", "200", "home", "0"),
        ("same", "", "200", "home", "0"),
    ]


async def test_a_failure_brings_back_no_records_of_a_page_that_was_gone(world, exported):
    await refresh(world, gone=Answer(503))
    assert "gone" not in [row["word"] for row in await exported(world)]


async def test_a_redirected_seed_has_one_row_which_shows_the_unchanged_page(exported):
    world = await World({HOME: moved(301, "/new"), f"{HOME}new": saying("new")}).seed(HOME).run()
    for _ in range(3):
        assert paths(await exported(world, "seeds"), "seed", "final_url", "status", "hops") == [("", "new", "200", "1")]
        await refresh(world)


async def test_a_url_that_a_pass_has_dropped_is_in_no_view(exported):
    world = await World({HOME: page("/dead")}).seed(HOME).run()
    await refresh(world, **{"": page()})
    await refresh(world, last_whole=1)
    assert paths(await exported(world, "pages"), "url") == [("",)]
    assert await requeue(world) == [""]


async def test_only_the_views_that_need_a_pruned_success_say_so(world, exported):
    pruned = {"successful": len(world.log.topics["successful"][0])}
    assert len(await exported(world, "pages", pruned)) == 8
    for view in ("links", "records", "seeds"):
        with pytest.raises(CrawlpipeError, match="successful has expired"):
            await exported(world, view, pruned)


async def test_requeue_takes_each_matching_url_once_and_its_success_outlasts_later_304s(world, exported):
    assert await requeue(world, groups=[Group.SUCCESSFUL]) == ["", "edited", "new", "same"]
    world.web |= {f"{HOME}down": saying("up", "/same"), f"{HOME}same": saying("newer")}
    assert await requeue(world, reasons=["http_503"]) == ["down"]
    assert await requeue(world, reasons=["http_503"]) == []
    await requeue(world, groups=[Group.SUCCESSFUL])
    for _ in range(2):
        await refresh(world)
        assert sorted(row["word"] for row in await exported(world)) == ["again", "home", "new", "newer", "up"]
        assert ("down", "same", "newer") in paths(await exported(world, "links"), "page", "url", "title")


async def test_a_replay_of_fetched_has_the_pages_that_the_304s_confirmed(world, exported):
    requests = len(world.requests)
    assert [(each.url, each.group) for each in await replay(world)] == []
    rows = await exported(world, "pages", name="copy", latest=True)
    assert paths(rows, "url", "status", "title", "earlier") == [
        ("", "200", "home", "None"),
        ("down", "503", "None", "None"),
        ("edited", "200", "again", "None"),
        ("gone", "404", "None", "None"),
        ("new", "200", "new", "None"),
        ("old", "301", "None", "None"),
        ("same", "200", "same", "None"),
    ]
    assert await exported(world, "links", name="copy") == await exported(world, "links")
    assert len(await exported(world, "seeds", name="copy")) == 1 and len(world.requests) == requests


async def test_a_replay_takes_the_new_response_of_a_url_that_was_dropped_and_linked_again(exported):
    world = await World({HOME: page("/back")}).seed(HOME).run()
    await refresh(world, **{"": page()})
    await refresh(world, last_whole=1)
    await refresh(world, **{"": page("/back"), "back": page()})
    await replay(world)
    assert paths(await exported(world, "pages", name="copy"), "url", "status") == [("", "200"), ("back", "200")]


async def test_a_replay_of_orders_in_one_pass_has_the_urls_of_that_pass(world):
    reader, crawl = MemoryReader(world), world.named("default")
    starts = await world.log.ends("orders")
    await refresh(world)
    with open_spool() as spool:
        await spool_orders(reader, crawl, (await reader.retained("orders"))._replace(starts=starts), spool)
        assert sorted(order.url for order in orders_for(crawl, spool)) == sorted(world.web)


async def test_a_replay_of_fetched_ends_with_the_documents_of_its_source():
    names = ["same", "twin", "edited", "gone", "down", "locked", "gone-then-down"]
    web = {HOME + name: cached(article(f"All about {name.replace('twin', 'same')}.")) for name in names}
    world = await IndexWorld({HOME: cached(article("Welcome.", *names)), **web}, "retry.attempts=1").seed(HOME).run()
    await world.finish()
    login = Answer(200, "<main><p>Log in.</p><form><input type=password></form></main>", article("").headers)
    first = {"edited": cached(article("New.")), "down": Answer(503), "locked": login, "gone": Answer(404)}
    for changes in (first, {"gone-then-down": Answer(404)}, {"gone-then-down": Answer(503)}):
        await (await refresh(world, **changes)).finish()
    await replay(world)
    await world.log.publish([update_message(EndOfPass("copy", "end", (0, 0), 0))])
    await world.deliver_updates()
    source, copy = [await documents_of(world, name) for name in ("default", "copy")]
    assert paths(source, "url") == [("",), ("down",), ("edited",), ("locked",), ("same",)]
    assert [row | {"crawl": "default", "change": ""} for row in copy] == [row | {"change": ""} for row in source]


async def documents_of(world, name):
    return [row async for rows in read_documents(MemoryReader(world), name) for row in rows]
