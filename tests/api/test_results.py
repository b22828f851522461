import dataclasses
import json
import pickle
from types import SimpleNamespace
from typing import get_type_hints

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlpipe import CrawlpipeError, Group, Link, Result
from crawlpipe.model.result_fields import ResultFields
from crawlpipe.testing import try_processors

LEAST = {"id": "1", "crawl": "news", "url": "/3", "group": "successful", "reason": "http_200"}
CHAIN = [{"url": "/1", "status": 302, "priority": 1.0}, {"url": "/2", "status": 301, "priority": 1.5}]
SERIES = LEAST | {"status": 200, "priority": 2.0, "chain": CHAIN, "last": "/2", "referer": "/1", "referent": "/3"}
FIELDS = list(get_type_hints(ResultFields))


def test_every_field_of_the_format_is_an_attribute():
    assert {each.name for each in dataclasses.fields(Result) if each.name[0] != "_"} == set(FIELDS)


def test_a_whole_result_keeps_its_values():
    result = try_processors([], "<title>Hi</title><a href=/a>", headers={"ETag": "x"}, meta={"n": 10**30}).result
    fields = result.to_dict()
    assert list(fields) == FIELDS
    assert (result.links, result.header("etag")) == ([Link("https://a.example/a")], "x")
    assert all(getattr(result, name) == fields[name] for name in FIELDS if name not in ("links", "headers"))
    assert (result.group is Group.SUCCESSFUL, result.meta) == (True, {"n": 10**30})


@pytest.mark.parametrize("form", [str, str.encode, lambda text: memoryview(text.encode()), json.loads])
def test_a_series_can_be_walked_whatever_form_it_came_in(form):
    result = pickle.loads(pickle.dumps(Result.parse(form(json.dumps(SERIES)))))
    assert (result.last, result.last.last.url, result.last.last.last) == ("/2", "/1", None)
    assert [(hop.status, hop.priority, hop.referer, hop.referent) for hop in (*result.chain, result.referent)] == [
        (302, 1.0, None, "/3"),
        (301, 1.5, "/1", "/3"),
        (200, 2.0, "/1", "/3"),
    ]


def test_a_series_that_goes_on_has_no_referent_yet():
    result = Result.parse(SERIES | {"referent": None})
    assert (result.referent, result.last.referent, result.referer) == (None, None, "/1")


def test_unknown_fields_are_kept_and_missing_ones_are_empty():
    newer = LEAST | {"colour": "red", "links": [{"url": "/a", "kind": "page", "weight": 2}]}
    result = Result.parse(newer)
    assert (result.links, result.title, result.chain, result.last) == ([Link("/a")], None, [], None)
    assert result.to_dict() == newer
    assert len({result, Result.parse(newer)}) == 1


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (b"", "This is not a result"),
        (b"\xff{", "This is not a result"),
        ("\ud800", "This is not a result"),
        (b"[" * 100_000, "This is not a result"),
        (b"[]", "Expected `object`, got `array`"),
        (b'{"event": "started", "crawl": "news"}', "missing required field `id`"),
        (LEAST | {"status": "200"}, r"\$.status"),
        (LEAST | {"group": "great"}, r"\$.group"),
        (None, "not from NoneType"),
        (SimpleNamespace(value=b"{}"), "pass the message's value"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_what_is_no_result_gets_a_clear_error(value, message):
    with pytest.raises(CrawlpipeError, match=message):
        Result.parse(value)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["url", "kind", "status"]), inner),
    max_leaves=4,
)


@given(st.sampled_from(FIELDS), JSON)
def test_any_value_in_any_field_gives_a_result_or_that_error(name, value):
    try:
        assert Result.parse(SERIES | {name: value}).to_dict()[name] == value
    except CrawlpipeError as error:
        assert f"$.{name}" in str(error)


def test_text_from_the_web_is_inert_in_a_repr():
    assert "\x1b" not in repr(Result.parse(LEAST | {"url": "\x1b[2J", "reason": "\x1b"}))
