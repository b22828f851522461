import asyncio
import sys
from decimal import Decimal

import pytest

from crawlpipe import Group, Outcome, before_fetch, on_redirect, on_response
from tests.support.memory import World, moved, page

A = "http://a.example"
SITE = {f"{A}/": page("bad", "good"), f"{A}/bad": moved(302, "/to"), f"{A}/good": page()}


def cancel(subject):
    raise asyncio.CancelledError


@pytest.mark.parametrize("point", [before_fetch, on_response, on_redirect])
@pytest.mark.parametrize(
    "mistake",
    [
        lambda _: 1 / 0,
        lambda _: sys.exit(),
        cancel,
        lambda _: "done",
        lambda _: Outcome("a b"),
        lambda _: int("\ud800"),
    ],
)
async def test_a_processor_that_goes_wrong_fails_that_order_alone(point, mistake):
    @point
    def failing(subject):
        return mistake(subject) if subject.url.endswith("/bad") else None

    world = await World(SITE, processors=[failing]).seed(f"{A}/").run()
    assert (world.ending(f"{A}/bad"), world.ending(f"{A}/good")[0]) == (("failure", "processor_error"), "successful")
    assert ":failing raised " in world.final(f"{A}/bad")["detail"]


@pytest.mark.parametrize("point", [on_response, on_redirect])
@pytest.mark.parametrize("value", [object(), "\ud800", "x" * 2_000_000], ids=["object", "surrogate", "huge"])
async def test_data_that_cannot_be_written_fails_that_order_alone(point, value):
    @point
    def keep(subject):
        subject.data["x"] = value if subject.url.endswith("/bad") else 1

    world = await World(SITE, processors=[keep]).seed(f"{A}/").run()
    assert (world.ending(f"{A}/bad")[1], world.ending(f"{A}/good")[1]) == ("processor_error", "http_200")


async def test_links_of_a_page_that_failed_late_can_still_be_found_by_another():
    @on_response
    def spoil(page):
        page.data["x"] = object() if page.url.endswith("/1") else 1

    world = World({f"{A}/1": page("x"), f"{A}/2": page("x")}, processors=[spoil]).seed(f"{A}/1").seed(f"{A}/2")
    assert (await world.run()).final(f"{A}/x")["via"] == f"{A}/2"


async def test_processors_run_in_order_until_one_gives_an_outcome():
    def step(name, outcome=None):
        @on_response
        async def run(page):
            await asyncio.sleep(0)
            page.data.setdefault("ran", []).append(name)
            return outcome

        return run

    chain = [step("a"), step("b", Outcome("enough", "disregard")), step("c")]
    result = (await World({}, processors=chain).seed(f"{A}/").run()).final(f"{A}/")
    assert (result["data"], result["group"], result["rule"]) == ({"ran": ["a", "b"]}, Group.DISREGARD, "processor")


async def test_a_processor_can_query_the_page_and_add_or_drop_links():
    @on_response
    def edit(page):
        page.data["anchors"] = len(page.css("a"))
        page.drop_links(lambda link: link.url.endswith("/bad"))
        for url in ("extra", "good", "extra", "mailto:x"):
            page.add_link(url)

    world = await World(SITE, processors=[edit]).seed(f"{A}/").run()
    assert world.final(f"{A}/")["data"] == {"anchors": 2}
    assert [link["url"] for link in world.final(f"{A}/")["links"]] == world.urls[1:] == [f"{A}/good", f"{A}/extra"]


async def test_a_processor_cannot_change_the_meta_that_others_inherit():
    @on_response
    def meddle(page):
        page.meta["n"] += 1

    world = await World(SITE, processors=[meddle]).seed(f"{A}/", meta={"n": 1}).run()
    assert {result["meta"]["n"] for result in world.finals()} == {1}


class Number(float):
    """As NumPy's are."""


class Text(str):
    """As the strings of HTML libraries are."""


@pytest.mark.parametrize("point", [before_fetch, on_response, on_redirect])
@pytest.mark.parametrize("seconds", [Number(1), Decimal(1), True])
async def test_an_outcome_may_hold_any_kind_of_number_and_string(point, seconds):
    def odd(subject):
        return Outcome(Text("odd"), Group.RETRY_LATER, Text("Odd."), seconds, seconds)

    world = await World(SITE, processors=[point(odd)]).seed(f"{A}/bad").run()
    assert world.ending(f"{A}/bad") == ("failure", "odd")


async def test_a_header_may_be_any_kind_of_string():
    @before_fetch
    def accept(visit):
        visit.headers[Text("Accept")] = Text("text/html")

    world = await World(SITE, processors=[accept]).seed(f"{A}/good").run()
    assert world.ending(f"{A}/good") == ("successful", "http_200")


@pytest.mark.parametrize("path", ["good", "bad"])
@pytest.mark.parametrize("data", [None, ["a"], "a"])
async def test_data_that_is_no_dict_fails_its_order(path, data):
    @on_response
    def assign(page):
        page.data = data

    world = await World(SITE, processors=[assign]).seed(f"{A}/{path}").run()
    assert world.ending(f"{A}/{path}") == ("failure", "processor_error")


async def test_an_error_that_cannot_be_printed_fails_only_its_order():
    class Mute(Exception):
        def __str__(self):
            return self.missing

    @before_fetch
    def raises(visit):
        raise Mute

    world = await World(SITE, processors=[raises]).seed(f"{A}/good").run()
    assert "raised Mute" in world.final(f"{A}/good")["detail"]


async def test_headers_too_large_to_record_fail_their_order_before_any_request():
    @before_fetch
    def accept(visit):
        visit.headers["Accept"] = "x" * 1_000_000

    world = await World(SITE, processors=[accept]).seed(f"{A}/good").run()
    assert (world.ending(f"{A}/good"), world.urls) == (("failure", "processor_error"), [])


async def test_data_is_captured_for_each_page_when_a_processor_shares_one_dict():
    shared = {}

    @on_response
    def share(page):
        shared["url"], page.data = page.url, shared

    urls = [f"http://{name}.example/" for name in "abc"]
    world = World({urls[0]: moved(302, "/to")}, processors=[share])
    for url in urls:
        world.seed(url)
    await world.run()
    assert [world.final(url)["data"]["url"] for url in urls] == urls


async def test_what_a_processor_assigns_reaches_the_next_one_and_the_result():
    assigned = {"title": "T", "canonical": "C", "noindex": True, "truncated": True, "content_type": "text/plain"}

    @on_response
    def assign(page):
        for name, value in assigned.items():
            setattr(page, name, value)
        page.status, page.nofollow, page.own = 203, True, "kept"

    @on_response
    def read(page):
        page.data["own"] = page.own

    world = await World(SITE, processors=[assign, read]).seed(f"{A}/").run()
    result = world.final(f"{A}/")
    assert {name: result[name] for name in assigned} == assigned
    assert (result["reason"], result["data"], world.urls) == ("http_203", {"own": "kept"}, [f"{A}/"])
