import json

import orjson
import pytest

from crawlpipe.parsing.text import metadata
from crawlpipe.parsing.text.html_page import parse_page
from crawlpipe.parsing.text.metadata import html_metadata

URL = "http://a.example/a/"


def script(value):
    return f'<script type="application/ld+json">{value if isinstance(value, str) else json.dumps(value)}</script>'


def test_a_page_that_states_nothing_has_no_metadata():
    assert html_metadata(parse_page("<p>By Ann, yesterday, 2024-01-02"), URL) == {
        **dict.fromkeys(("description", "language", "author", "published", "modified")),
        "opengraph": {},
        "json_ld": [],
    }


def test_meta_tags_are_read_as_the_page_writes_them():
    markup = """<html lang=de-AT><base href=/b/><meta name=Description content=" Two\n lines&#27; ">
        <meta name=author content=Ann><meta property=article:published_time content="3 May">
        <meta property=article:modified_time content=2024-05-04T10:00+02:00>
        <meta property=og:image content=1.png><meta property=og:image content=2.png>
        <meta property=og:url content=javascript:x><meta property=og:description content=Other>"""
    assert html_metadata(parse_page(markup), URL) == {
        "description": "Two lines",
        "language": "de-AT",
        "author": "Ann",
        "published": "3 May",
        "modified": "2024-05-04T10:00+02:00",
        "opengraph": {"image": "http://a.example/b/1.png", "description": "Other"},
        "json_ld": [],
    }


def test_json_ld_about_the_page_fills_what_meta_tags_leave_out():
    graph = [
        {"@type": "WebSite", "description": "The site"},
        {"@type": "Article", "author": [{"@id": "#ann"}, "Bo"], "datePublished": "2024-01-02", "inLanguage": "en"},
        {"@type": "Person", "@id": "#ann", "name": "Ann", "description": "A writer"},
    ]
    found = html_metadata(parse_page(script({"@graph": graph})), URL)
    assert (found["author"], found["published"], found["language"]) == ("Ann, Bo", "2024-01-02", "en")
    assert (found["description"], found["json_ld"]) == (None, [{"@graph": graph}])


@pytest.mark.parametrize("block", ['{"a": "b\nc"}', '//<![CDATA[\n{"a": "b c"}\n//]]>', '[{"a": "b c"}, 1]'])
def test_common_slips_in_json_ld_are_forgiven(block):
    assert html_metadata(parse_page(script(block)), URL)["json_ld"] == [{"a": "b c"}]


@pytest.mark.parametrize(
    "block",
    ["{", '{"a": NaN}', r'{"a": "\ud800"}', '{"a":' * 300 + "1" + "}" * 300, '{"a": "%s"}' % ("x" * 70_000)],
    ids=["cut", "NaN", "surrogate", "deep", "large"],
)
def test_a_bad_block_of_json_ld_is_left_out_alone(block):
    assert html_metadata(parse_page(script(block) + script({"b": 1})), URL)["json_ld"] == [{"b": 1}]


def test_values_of_odd_types_are_passed_over_and_can_be_encoded():
    thing = {"@type": [{}], "@id": [], "author": [{"@id": {}, "name": 1}, None], "datePublished": 10**30, "@graph": 1}
    found = html_metadata(parse_page(script(thing) + "<meta name=description content='\ud800'>"), URL)
    assert (found["author"], found["published"], orjson.loads(orjson.dumps(found))) == (None, None, found)


def test_metadata_is_bounded_in_size():
    names = ["description", *(f"og:key{n}" for n in range(200))]
    metas = "".join(f"<meta name={name} content={'x' * 5000}>" for name in names)
    found = html_metadata(parse_page(metas + script({"a": "x" * 1000}) * 200), URL)
    assert len(found["description"]) == len(found["opengraph"]["key0"]) == metadata.MAX_VALUE_CHARACTERS
    assert (len(found["opengraph"]), len(found["json_ld"])) == (metadata.MAX_OPENGRAPH_KEYS, 65)
