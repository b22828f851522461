"""What a Markdown parser makes of the main text."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser

from crawlpipe.parsing.text.html_page import parse_page
from crawlpipe.parsing.text.html_text import html_main_text

URL = "http://a.example/docs/page.html"
TABLE = "<table><tr><th>a<th>b<tr><td>1<td>2</table>"
PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
PARSER.validateLink = lambda url: True


def markdown(markup):
    return html_main_text(parse_page(markup), URL, markdown=True)


def rendered(markup):
    return LexborHTMLParser(PARSER.render(markdown(markup)))


def cells(markup):
    return [[cell.text() for cell in row.css("th, td")] for row in rendered(markup).css("tr")]


def test_underscores_are_escaped_only_where_they_could_be_emphasis():
    markup = r"<p>snake_case a__b _one_ __init__ <code>a\_b c_d</code>"
    assert markdown(markup) == r"snake_case a__b \_one\_ \_\_init\_\_ `a\_b c_d`"
    assert rendered(markup).body.text().strip() == r"snake_case a__b _one_ __init__ a\_b c_d"


def test_headings_nested_lists_and_emphasis_are_kept():
    markup = "<h1>A</h1><p><b>Note:</b> <i>é</i> <kbd>k</kbd><h2>B</h2><ol start=3><li>x<ul><li>y</ul><li>z</ol>"
    assert markdown(markup) == "# A\n\n**Note:** *é* `k`\n\n## B\n\n3. x\n   - y\n4. z"


@pytest.mark.parametrize(
    "around", ["{}", "<ul><li>a<ul><li>{}", "<blockquote>{}", "<code>{}", "<a href=/>{}", "<h2>a{}"]
)
def test_a_code_block_keeps_its_exact_text(around):
    code = "def f():\n\n\tif a < b:  \n        ```\n  \xa0x"
    block = f"<pre>{code.replace('<', '&lt;')}</pre>"
    assert [each.text() for each in rendered(around.format(block)).css("pre")] == [code + "\n"]


@pytest.mark.parametrize(
    "markup",
    [
        "<pre><code class=language-python>a<br> b</code></pre>",
        "<pre class='code python'><div>a</div><div> b</div></pre>",
        "<div class=highlight-python><div><pre><span class=linenos>1</span>a\n<span class=linenos>2</span> b</pre>",
        "<table class=highlighttable><tr><td class=linenos><pre>1\n2</pre><td><pre class=lang-python>a\n b</pre>",
    ],
)
def test_highlighted_code_has_its_language_and_no_line_numbers(markup):
    assert markdown(markup) == "```python\na\n b\n```"


def test_cells_stay_in_their_columns_beside_cells_that_span():
    markup = "<table><tr><th>a<th>b<th>c<tr><td rowspan=2>d<td colspan=2>e<tr><td>f<td>g</table>"
    assert cells(markup) == [["a", "b", "c"], ["d", "e", ""], ["", "f", "g"]]


def test_pipes_and_blocks_stay_inside_their_cells():
    row = r"<td><b>a|b</b> <code>c|d</code> <code>e\|f</code><td><p>g<ul><li>h<br>i</ul>"
    assert cells(f"<table><tr><th>x<th>y<tr>{row}</table>")[1] == [r"a|b c|d e\|f", "g h i"]


def test_a_code_block_in_a_cell_is_given_again_after_the_table():
    markup = "<table><caption>Calls</caption><tr><th>x<tr><td><pre>a\n  b</pre></table>"
    assert markdown(markup) == "Calls\n\n| x |\n| --- |\n| `a b` |\n\n```\na\n  b\n```"


@pytest.mark.parametrize("before", ["x", "x<ul><li>y</ul>", "<blockquote>x</blockquote>"])
def test_a_table_in_a_list_item_is_a_table(before):
    assert cells(f"<ul><li>{before}{TABLE}</ul>") == [["a", "b"], ["1", "2"]]


def test_a_table_that_lays_the_page_out_gives_way_to_what_it_holds():
    markup = f"<table><tr><td>Left<td><h2>Title</h2>{TABLE}</table>"
    assert markdown(markup) == "Left\n\n## Title\n\n| a | b |\n| --- | --- |\n| 1 | 2 |"


def test_one_very_wide_row_does_not_pad_all_others():
    text = markdown(f"<table><tr>{'<th>h' * 500}{'<tr><td>c' * 500}")
    assert (text.count("h"), text.count("c"), len(text) < 5000) == (500, 500, True)


@pytest.mark.parametrize(
    ("head", "reference", "url"),
    [
        ("", "../b.html#part two", "http://a.example/b.html#part%20two"),
        ("", "//b.example/(x)", "http://b.example/(x)"),
        ("", "b?PHPSESSID=1f&x=1", "http://a.example/docs/b?x=1"),
        ("", "mailto:me@a.example", "mailto:me@a.example"),
        ("<base href=/v2/>", "b", "http://a.example/v2/b"),
        ("<base href=javascript:x>", "b", "http://a.example/docs/b"),
    ],
)
def test_links_are_absolute(head, reference, url):
    assert [link.attributes["href"] for link in rendered(f'{head}<a href="{reference}">x</a>').css("a")] == [url]


@pytest.mark.parametrize("reference", ["#top", "?page=2", "", " JavaScript:x()", "java\tscript:x", "data:text/html,x"])
def test_a_link_to_the_page_itself_or_to_a_script_is_plain_text(reference):
    assert markdown(f'<p><a href="{reference}">Go</a><img src="data:image/png,x">') == "Go"


def test_a_link_around_a_card_moves_to_its_heading():
    assert markdown("<a href=/x><h2>Mug</h2><p>Blue</p></a>") == "## [Mug](http://a.example/x)\n\nBlue"


def test_text_cannot_pose_as_a_table_that_splits_inline_code():
    assert not rendered("<p><code>a|&lt;video&gt;</code><br>|---|---|").css("video, table")


TAGS = "p div b i s code pre table tr td th ul li h2 blockquote span dl dd center"
PIECES = [
    *(f"<{slash}{tag}>" for tag in TAGS.split() for slash in ("", "/")),
    *("<a href=/x>", "<a href='/(\\`|<i>#<b> `'>", "<a href=javascript:x>", "</a>", "<br>", "<hr>", TABLE),
    *("&lt;b&gt;", "&amp;lt;", "&nbsp;", "&#13;", "](javascript:x)", "```", "|---|", "1.", "    "),
    *"aé .`|\\*_![~#>-\n\t\x1b",
]


@settings(max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(PIECES), min_size=5, max_size=40).map("".join))
def test_no_markup_gives_live_html_or_a_link_of_its_own_making(markup):
    text = markdown(markup)
    tokens = [each for block in PARSER.parse(text) for each in (block, *(block.children or ()))]
    assert not [each for each in tokens if each.type in ("html_block", "html_inline", "image")]
    assert all(each.attrs["href"].startswith("http://a.example/") for each in tokens if each.type == "link_open")
    assert not re.search("[\r\x1b]", text)
