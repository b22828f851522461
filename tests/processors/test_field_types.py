from http import HTTPStatus

import pytest

from crawlpipe import before_fetch, on_redirect, on_response
from tests.support.memory import World, moved, page

A = "http://a.example"
SITE = {f"{A}/": page("bad", "good"), f"{A}/bad": moved(302, "/to"), f"{A}/good": page()}
WRONG = {
    before_fetch: {"headers": [None, {"a": 1}]},
    on_response: {
        "status": ["200", 2**70, True],
        "title": [1, "\ud800"],
        "canonical": [b"c"],
        "content_type": [1],
        "body": ["text", 5],
        "truncated": ["yes"],
        "noindex": [object()],
        "url": [None],
    },
    on_redirect: {"status": ["302", None, 302.5], "location": [None], "priority": ["1", 10**400], "chain": ["a", [1]]},
}


@pytest.mark.parametrize(
    ("point", "name", "value"),
    [(point, name, value) for point, fields in WRONG.items() for name, values in fields.items() for value in values],
    ids=lambda each: getattr(each, "__name__", ascii(each)[:14]),
)
async def test_a_field_of_the_wrong_type_fails_that_order_alone(point, name, value):
    @point
    def assign(subject):
        if subject.url.endswith("/bad"):
            setattr(subject, name, value)

    world = await World(SITE, processors=[assign]).seed(f"{A}/").run()
    assert (world.ending(f"{A}/bad"), world.ending(f"{A}/good")[1]) == (("failure", "processor_error"), "http_200")
    assert name in world.final(f"{A}/bad")["detail"]


async def test_a_status_may_be_any_kind_of_whole_number():
    @on_redirect
    def permanent(redirect):
        redirect.status = HTTPStatus.MOVED_PERMANENTLY

    world = await World(SITE, processors=[permanent]).seed(f"{A}/bad").run()
    assert (world.ending(f"{A}/bad")[1], world.urls) == ("redirected", [f"{A}/bad", f"{A}/to"])
