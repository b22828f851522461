"""Which visits give rows. The crawls run in memory, and the export reads their topics."""

import json

import pytest

import crawlpipe
from crawlpipe.history.export.records import open_record_rows
from crawlpipe.history.log.filters import EVERYTHING, ResultFilter
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.messages import Message, PartitionOffset, Record
from tests.support.memory import Answer, World, moved, page

HOME = "http://a.example/"


@crawlpipe.on_response
def words(page):
    for word in page.css("b"):
        page.emit({"word": word.text()})


def saying(*texts, links=(), etag="0"):
    return page(*links, head="".join(f"<b>{text}</b>" for text in texts), headers=[("ETag", etag)])


async def test_each_record_is_a_row_with_its_pages_url_unless_it_has_its_own(exported):
    @crawlpipe.on_response
    def own(page):
        page.emit({"word": "own", "url": None})

    web = {HOME: saying("a", "a", links=["/gone"]), f"{HOME}gone": Answer(404, body="<b>error</b>")}
    world = await World(web, processors=[words, own]).seed(HOME).run()
    assert await exported(world) == [{"url": HOME, "word": "a"}] * 2 + [{"url": None, "word": "own"}]
    assert await exported(world, wanted=ResultFilter(hosts=["b.example"])) == []


@pytest.mark.parametrize(
    ("later", "expected"),
    [(saying("new"), ["new"]), (saying(), []), (Answer(404), ["old"]), (Answer(304), ["old"])],
    ids=["changed", "emptied", "failed", "not modified"],
)
async def test_only_a_successful_visit_replaces_a_pages_records(exported, later, expected):
    world = await World({HOME: [saying("old"), later]}, processors=[words]).seed(HOME).run()
    await world.seed(HOME, refetch=True).run()
    await world.seed(HOME).run()
    assert world.urls == [HOME] * 2 and world.finals()[-1]["reason"] == "already_seen"
    assert [row["word"] for row in await exported(world)] == expected


async def test_a_repeating_seeds_records_outlast_many_304s_and_their_expiry_is_an_error(exported):
    world = World({HOME: [saying("old"), saying("new"), Answer(304)]}, processors=[words])
    await world.seed(HOME, every=100).run(250)
    pruned = {"orders": max(map(len, world.log.topics["orders"].values()))}
    await world.run(400)
    assert len(world.urls) > 5 and await exported(world) == [{"url": HOME, "word": "new"}]
    with pytest.raises(CrawlpipeError, match="orders has expired"):
        await exported(world, pruned=pruned)


@pytest.mark.parametrize(("later", "expected"), [(saying("whole"), "whole"), (Answer(404), "cut")])
async def test_a_reopened_page_keeps_its_records_unless_it_succeeds_again(exported, later, expected):
    world = World({HOME: [saying("cut", links=["#" * 3000]), later]}, "fetch.max_bytes=2000", processors=[words])
    await world.seed(HOME).run()
    world.configure("default", "fetch.max_bytes=9000")
    await world.run()
    assert world.urls == [HOME] * 2 and await exported(world) == [{"url": HOME, "word": expected}]


async def test_a_result_that_was_published_twice_gives_its_rows_once(exported):
    world = await World({HOME: saying("a")}, processors=[words]).seed(HOME).run()
    (first,) = world.log.topics["successful"][0]
    world.log.append(Message("successful", HOME, first.value.replace(b'"word":"a"', b'"word":"loser"'), 0))
    assert await exported(world) == [{"url": HOME, "word": "a"}]


async def test_a_visit_only_for_links_gives_no_rows(exported):
    web = {HOME: [saying("first", links=["/a"]), saying("again", links=["/a"])], f"{HOME}a": saying("a")}
    world = await World(web, "scope.max_depth=0", processors=[words]).seed(HOME).run()
    world.configure("default", "scope.max_depth=1")
    await world.run()
    assert world.urls.count(HOME) == 2 and [row["word"] for row in await exported(world)] == ["first", "a"]


def test_a_request_is_its_url_and_its_body_and_the_log_tells_which_visit_is_later():
    def result(word, digest, offset, time):
        fields = {"url": HOME, "request_digest": digest, "reason": "http_200", "fetched_at": time}
        value = json.dumps({**fields, "source": {"partition": 0, "offset": offset}, "records": [{"word": word}]})
        return Record("successful", PartitionOffset(0, 0), None, value.encode(), (), 0)

    with open_record_rows(Crawl("default"), EVERYTHING) as rows:
        rows.add([result("get", None, 0, "1"), result("one", "1", 1, "2"), result("two", "2", 3, "3")])
        rows.add([result("two, before the clock was set back", "2", 2, "4")])
        assert [row["word"] for row in rows] == ["get", "one", "two"]


async def test_posts_to_one_url_stay_apart_in_every_view(exported):
    web = {
        HOME: moved(307, "/search"),
        f"{HOME}search": [page(head=f"<title>{word}</title><b>{word}</b>") for word in ("get", "a", "b")],
    }
    world = World(web, processors=[words])
    for number, fields in enumerate([{}, {"form": {"q": "a"}}, {"form": {"q": "b"}}]):
        await world.seed(HOME, meta=number, **fields).run()
    await world.seed(HOME, id="again", meta=3, form={"q": "a"}).run()
    assert [row["word"] for row in await exported(world)] == ["get", "a", "b"]
    assert [row["title"] for row in await exported(world, "pages", latest=True) if row["title"]] == ["get", "a", "b"]
    assert [(row["meta"], row["title"]) for row in await exported(world, "seeds")] == list(enumerate(["get", *"aba"]))


async def test_the_visit_for_a_late_context_replaces_the_first_visits_records(exported):
    @crawlpipe.on_response
    def priced(page):
        if page.url.endswith("/list"):
            page.add_link(HOME, context={"price": 3})
        else:
            page.emit({"context": page.context})

    world = await World({HOME: page(), f"{HOME}list": page()}, processors=[priced]).seed(HOME).run()
    await world.seed(f"{HOME}list").run()
    assert await exported(world) == [{"url": HOME, "context": {"price": 3}}]


@crawlpipe.on_response
def with_context(page):
    if page.context:
        page.emit({"context": page.context, "text": page.text})


async def test_searches_that_redirect_to_one_url_each_keep_their_own_context_and_row(exported):
    @crawlpipe.on_response
    def search(page):
        for word in "abc" if page.url == HOME else ():
            page.add_link("/search", form={"q": word}, context=word)

    asked = []
    web = {HOME: page(), f"{HOME}results": lambda _: page(head=asked[-1])}
    web[f"{HOME}search"] = lambda request: asked.append(request.content.decode()) or moved(303, "/results")
    world = await World(web, processors=[search, with_context]).seed(HOME).run()
    assert [(row["context"], row["text"]) for row in await exported(world)] == [(word, f"q={word}") for word in "abc"]


@pytest.mark.parametrize(("plain", "given"), [("/item", "/old"), ("/old", "/item")])
async def test_a_visit_with_no_context_takes_no_row_away_under_internal_redirects(exported, plain, given):
    web = {HOME: page(), f"{HOME}old": moved(301, "/item"), f"{HOME}item": page(plain)}
    world = World(web, "redirect.mode=internal", processors=[linking(given), with_context])
    assert [row["context"] for row in await exported(await world.seed(HOME).run())] == [1]


async def test_a_late_context_reaches_a_repeating_seed_that_answers_304(exported):
    web = {HOME: page(), f"{HOME}item": lambda asked: Answer(304) if "If-None-Match" in asked else saying()}
    world = await World(web, processors=[linking("/item"), with_context]).seed(f"{HOME}item", every=100).run(10)
    assert [row["context"] for row in await exported(await world.seed(HOME).run(1000))] == [1]


def linking(path):
    return crawlpipe.on_response(lambda page: page.add_link(path, context=1) if page.url == HOME else None)
