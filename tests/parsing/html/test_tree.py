from itertools import islice

import pytest

from crawlpipe.parsing.html.tree import parse_tree
from tests.support.markup import MANUALS, manual


def numbered(pattern, count):
    return "".join(pattern.format(n) for n in range(count))


SLOPPY = {
    "paragraphs": "<p><font size=2>text" * 1000,
    "items": "<ul>" + "<li><a href=x>text" * 20_000,
    "cells": "<table>" + numbered("<tr><td><font color={}>a<td><b>b", 10_000),
    "spans": "<div><span>text</div>" * 20_000,
    "options": "<select>" + "<option>text" * 2000,
    "icons": "<svg>" + "<path/>" * 20_000,
}
QUADRATIC = {
    "nested blocks": "<div>" * 150_000,
    "end tags in comments": "<div><!--</div>-->" * 50_000,
    "end tags that close nothing": "<span><div></span>" * 50_000,
    "end tags out of scope": "<div><object></div>" * 50_000,
    "blocks that seem to close themselves": "<div/>" * 50_000,
    "nested drawings": "<svg>" + "<g>" * 50_000 + "</x>" * 50_000,
    "copied formatting": "<p>" + numbered("<b id={}>", 20) + "<p>x" * 100_000,
    "formatting in each block": numbered("<div><b id={}></div>", 5000),
    "copied attributes": f"<p><b title={'x' * 100_000}>" + "<p>x" * 10_000,
    "attributes": f"<p {numbered('a{} ', 50_000)}>",
    "merged attributes": numbered("<body a{}>", 50_000),
}


def test_a_tree_answers_css_selectors():
    assert parse_tree("<p class=x>one<p>two\ud800").css_first("p.x + p").text() == "two\ufffd"


@pytest.mark.parametrize("name", SLOPPY)
def test_a_long_sloppy_page_gets_its_tree(name):
    assert len(parse_tree(SLOPPY[name]).css("*")) > 2000


@pytest.mark.parametrize("package", MANUALS)
def test_real_pages_get_their_trees(package):
    for url, text in islice(manual(package), 0, None, 20):
        assert parse_tree(text).css_first("title"), url


@pytest.mark.parametrize("name", QUADRATIC)
def test_a_page_that_would_stall_the_tree_builder_is_refused(name):
    with pytest.raises(ValueError, match="to build its tree"):
        parse_tree(QUADRATIC[name])
