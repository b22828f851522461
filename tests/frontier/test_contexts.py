"""Links with a context, with no cost in depth, or with a POST's body, through the real agents in memory."""

import json

import pytest

from crawlpipe import on_response
from crawlpipe.model.orders import Lineage, Links, Order
from tests.support.memory import Answer, World, moved, page

A = "http://a.example"
ITEM = f"{A}/item"


def adding(links_by_path):
    """Returns a processor that adds these links, each a URL and its options, and emits each page's context."""

    @on_response
    def add(page):
        for url, options in links_by_path.get(page.url.removeprefix(A), ()):
            page.add_link(url, **options)
        if page.context:
            page.emit({"got": page.context})

    return [add]


def link_with(context, url=ITEM):
    return Links(Order("", "default", "", "a.example", Lineage(f"{A}/"), depth=1, context=context), [url])


def records(world, url=ITEM):
    (final,) = (each for each in world.finals() if each["url"] == url and each["group"] == "successful")
    return final["records"]


async def test_a_context_reaches_its_page_through_redirects_and_retries_and_no_other_answer():
    web = {f"{A}/": page("/old"), f"{A}/old": moved(301, "/item"), ITEM: [Answer(503), page("/next")]}
    world = await World(web, processors=adding({"/": [("/old", {"context": {"price": 4}})]})).seed(A).run()
    seen = [
        (each["status"], each["context"], each["records"]) for url in (f"{A}/old", ITEM) for each in world.tries(url)
    ]
    assert seen == [(301, {"price": 4}, None), (503, {"price": 4}, None), (200, {"price": 4}, [{"got": {"price": 4}}])]
    assert world.final(f"{A}/next")["context"] is None


async def test_the_first_context_wins_on_one_page_and_across_pages():
    added = {"/": [("/item", {"context": 1}), ("/item", {"context": 2})], "/b": [("/item", {"context": 3})]}
    world = await World({f"{A}/": page("/b"), f"{A}/b": page(), ITEM: page()}, processors=adding(added)).seed(A).run()
    assert (records(world), world.urls.count(ITEM)) == ([{"got": 1}], 1)


@pytest.mark.parametrize(("seconds", "requests"), [(1.2, 1), (2.0, 2), (9.0, 2)], ids=["queued", "in flight", "done"])
@pytest.mark.parametrize("url", [ITEM, f"{A}/old"], ids=["directly", "by a redirect"])
async def test_a_late_context_gives_the_same_page_and_total_whatever_the_timing(seconds, requests, url):
    web = {f"{A}/": page("/item"), ITEM: Answer(takes=2), f"{A}/old": moved(301, "/item")}
    world = await World(web, processors=adding({})).seed(A).run(seconds)
    for context in ("first", "second", "first"):
        world.tell(link_with(context, url))
    await world.run()
    assert records(world) == [{"got": "first"}]
    assert world.urls.count(ITEM) == (requests if url == ITEM else 2)
    assert (world.summary().totals["successful"], world.summary().open) == ({"http_200": 2}, 0)


async def test_a_late_context_follows_a_redirect_that_has_been_followed_before():
    web = {f"{A}/": page("/old"), f"{A}/old": moved(301, "/item"), ITEM: page()}
    world = await World(web, processors=adding({})).seed(A).run()
    world.tell(link_with("late", f"{A}/old"))
    await world.run()
    assert records(world) == [{"got": "late"}]


async def test_series_through_one_gate_keep_their_own_contexts():
    def gate(headers):
        return moved(302, headers["Cookie"].removeprefix("back="))

    def entrance(path):
        return moved(302, "/gate", ("Set-Cookie", f"back={path}"))

    web = {f"{A}/": page(), f"{A}/gate": gate, f"{A}/1": entrance("/x"), f"{A}/2": entrance("/y")}
    added = {"/": [("/1", {"context": "one"}), ("/2", {"context": "two"})]}
    world = await World(web | {f"{A}/x": page(), f"{A}/y": page()}, processors=adding(added)).seed(A).run()
    assert [records(world, f"{A}/{name}") for name in "xy"] == [[{"got": "one"}], [{"got": "two"}]]


async def test_a_seed_that_fetches_a_page_again_gets_its_context():
    world = World({f"{A}/": page(), ITEM: page()}, processors=adding({"/": [("/item", {"context": 1})]}))
    await world.seed(A).run()
    await world.seed(ITEM, refetch=True).run()
    assert [each["records"] for each in world.tries(ITEM)] == [[{"got": 1}]] * 2


async def test_the_next_page_of_a_list_costs_no_depth_though_the_page_links_to_it_too():
    web = {f"{A}/{n}": page(f"/{n + 1}", f"/item{n}") for n in range(5)}
    added = {f"/{n}": [(f"/{n + 1}", {"same_depth": True})] for n in range(4)}
    world = await World(web, "scope.max_depth=1", processors=adding(added)).seed(f"{A}/0").run()
    assert [world.final(f"{A}/{name}")["depth"] for name in ("4", "item4")] == [0, 1]
    assert world.urls.index(f"{A}/item0") < world.urls.index(f"{A}/2")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"context": {1, 2}}, "context is no JSON: Type is not JSON serializable: set"),
        ({"context": "x" * 70_000}, "context is at most 65536 bytes"),
        ({"context": json.loads("[" * 40 + "]" * 40)}, "context is nested more than 32 deep"),
        ({"json": object()}, "json is no JSON"),
        ({"form": {"q": {"a": 1}}}, "the form field 'q' is text, a number or a list of those"),
        ({"form": "q=1"}, "form is an object of names and values"),
        ({"form": {}, "json": 1}, "a POST has form or json, not both"),
    ],
)
async def test_an_unusable_option_fails_the_page_that_adds_it_and_no_other(options, cause):
    web = {f"{A}/": page("/bad", "/good"), f"{A}/bad": page(), f"{A}/good": page()}
    world = await World(web, processors=adding({"/bad": [("/item", options)]})).seed(A).run()
    assert (world.ending(f"{A}/bad"), world.ending(f"{A}/good")[0]) == (("failure", "processor_error"), "successful")
    assert cause in world.final(f"{A}/bad")["detail"]


async def test_a_post_is_known_by_its_url_and_its_body():
    posts = [{"form": {"q": ["a b", "é"], "n": 1}}, {"json": {"q": 1}}, {"json": {"q": 2}}, {"json": {"q": 1}}]
    added = {"/": [("/item", each) for each in posts], "/item": [("/item", posts[1])]}
    world = await World({f"{A}/": page("/item"), ITEM: page()}, processors=adding(added)).seed(A).run()
    sent = [(each.content, each.headers.get("Content-Type"), each.headers.get("Origin")) for each in world.requests[2:]]
    assert sent == [
        (b"q=a+b&q=%C3%A9&n=1", "application/x-www-form-urlencoded", A),
        (b'{"q":1}', "application/json", A),
        (b'{"q":2}', "application/json", A),
        (None, None, None),
    ]
    assert [each["method"] for each in world.tries(ITEM)] == ["POST", "POST", "POST", "GET"]
    assert min(world.gaps("a.example")) == 0.5


@pytest.mark.parametrize(("status", "content"), [(301, None), (302, None), (303, None), (307, b"q=1"), (308, b"q=1")])
@pytest.mark.parametrize("mode", ["external", "internal"])
async def test_only_307_and_308_keep_a_post(status, content, mode):
    world = World({f"{A}/": moved(status, "/item"), ITEM: page()}, f"redirect.mode={mode}")
    await world.seed(A, form={"q": 1}).run()
    assert [each.content for each in world.requests[1:]] == [b"q=1", content]


async def test_a_post_that_redirects_to_its_own_url_is_no_loop_and_its_next_round_is_a_post_again():
    world = World({f"{A}/": lambda asked: moved(303, "/") if asked.content else page()})
    await world.seed(A, json=[], every=60).run(100)
    assert [each.content for each in world.requests[1:]] == [b"[]", None, b"[]", None]


async def test_the_page_that_a_post_redirects_to_is_fetched_though_it_is_known():
    web = {f"{A}/": lambda asked: moved(303, "/") if asked.content else page()}
    world = await World(web).seed(A).run()
    await world.seed(A, form={"q": 1}).run()
    assert [each.content for each in world.requests[1:]] == [None, b"q=1", None]


async def test_robots_txt_and_the_scope_apply_to_a_post_and_drop_links_removes_one():
    @on_response
    def dropping(page):
        page.drop_links(lambda link: link.url.endswith("/dropped"))

    web = {f"{A}/robots.txt": Answer(200, "User-agent: *\nDisallow: /item"), f"{A}/": page()}
    added = {"/": [(url, {"form": {}}) for url in ("/item", "http://b.example/", "/dropped")]}
    world = await World(web, processors=[*adding(added), dropping]).seed(A).run()
    assert (world.urls, world.ending(ITEM)[1]) == ([f"{A}/"], "robots_disallowed")
    assert world.summary().dropped == {"out_of_scope": 1}


async def test_a_raised_depth_follows_a_post_that_it_had_cut_and_asks_for_its_page_with_the_same_body():
    added = {"/": [("/", {"json": 2})]}
    world = await World({f"{A}/": page()}, "scope.max_depth=0", processors=adding(added)).seed(A, json=1).run()
    world.configure("default", "scope.max_depth=1")
    await world.run()
    assert [each.content for each in world.requests[1:]] == [b"1", b"1", b"2"]


async def test_only_messages_that_a_worker_of_format_1_would_misread_are_marked_as_format_2():
    added = {"/": [("/post", {"form": {}}), ("/item", {"context": 1})]}
    world = await World({f"{A}/": page("/plain")}, processors=adding(added)).seed(A).run()
    for topic in ("orders", "fetched"):
        stored = [each for partition in world.log.topics[topic].values() for each in partition]
        newer = [each for each in stored if each.headers and each.headers[0] == ("v", b"2")]
        assert newer == [each for each in stored if b'"post":' in each.value or b'"context":' in each.value]
        assert len(newer) == 2


async def test_a_shorter_path_reaches_below_a_page_that_leads_only_to_a_post():
    web = {f"{A}/": page("/a"), f"{A}/a": page("/form"), f"{A}/s": page("/form"), f"{A}/form": page()}
    world = World(
        web | {f"{A}/search": page("/item")},
        "scope.max_depth=3",
        processors=adding({"/form": [("/search", {"form": {}})]}),
    )
    assert ITEM not in (await world.seed(A).run()).urls
    assert ITEM in (await world.seed(f"{A}/s").run()).urls
