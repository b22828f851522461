"""Which text of a page is its main text."""

import pytest

from crawlpipe.parsing.text.html_page import parse_page
from crawlpipe.parsing.text.html_text import html_main_text

URL = "http://a.example/a/"
STORY = "".join(f"<p>On day {day} the river rose by a foot, and the town carried sandbags.</p>" for day in range(30))
SHORT = "<h1>Title</h1><p>One sentence.</p>"
BLOCKS = (
    "<h1>Title</h1><p>paragraph</p><section id=cookies><h2>heading</h2><ul><li><a href=/x>item</a></ul></section>"
    "<table><tr><th>a<th>b<tr><td>cell<td>2</table><pre>if x:\n  <span class=comments>code</span></pre>"
)

# Each has a place for the content, and some for what changes with the site.
LAYOUTS = {
    "landmarks": "<header><a href=/>Site</a></header><nav>{menu}</nav><main>{content}</main><footer>{menu}</footer>",
    "no main": "<nav>{menu}</nav>{content}<aside class=x>{menu}</aside><footer>{menu}</footer>",
    "class names": (
        "<div id=menu>{menu}</div><div class='page has-sidebar'><div class=breadcrumbs>{menu}</div>{content}"
        "<p>Last modified: {n} May 2024</p></div><div class=footer>Copyright by all who have written for it, {n}</div>"
    ),
    "Sphinx": ("<div>{menu}</div><div class=body role=main>{content}<div class=toctree-wrapper>{menu}</div></div>"),
    "Material": (
        "<main><div class=md-sidebar>{menu}</div><article class=md-content__inner>{content}"
        "<aside class=md-source-file>{n} days ago</aside></article></main>"
    ),
    "MediaWiki": (
        "<div id=mw-panel>{menu}</div><div id=mw-content-text><div id=toc>{menu}</div>{content}"
        "<span class=mw-editsection>[edit]</span><div class=printfooter>Retrieved from oldid={n}</div></div>"
    ),
    "DocBook": (
        "<meta name=generator content='DocBook XSL'><div class=navheader>{menu}</div>"
        "<div class=chapter>{content}<div class=toc>{menu}</div></div><div class=navfooter>{menu}</div>"
    ),
}


def text(markup, markdown=False, url=URL):
    return html_main_text(parse_page(markup), url, markdown)


def laid_out(layout, content, entries=1):
    menu = "".join(f"<a href=/{n}>Another page, number {n}</a>" for n in range(entries))
    return LAYOUTS[layout].format(content=content, menu=menu, n=entries)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("entries", [1, 200])
def test_a_short_page_gives_its_text_and_nothing_of_the_site(layout, entries):
    assert text(laid_out(layout, SHORT, entries)) == "Title\n\nOne sentence."


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_page_of_links_gives_them_all(layout):
    links = "".join(f"<li><a href=/{n}>Chapter {n}</a>" for n in range(200))
    expected = "\n".join(f"- [Chapter {n}](http://a.example/{n})" for n in range(200))
    assert text(laid_out(layout, f"<div><ul>{links}</ul></div>"), markdown=True) == expected


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("markdown", [False, True])
@pytest.mark.parametrize("more", ["", f"<section>{STORY}</section>"], ids=["short", "long"])
def test_every_edit_of_the_content_changes_the_text(layout, markdown, more):
    edits = [(word, "edited") for word in ("Title", "paragraph", "heading", "item", "cell", "code")] + [("\n ", "\n")]
    versions = [BLOCKS, *(BLOCKS.replace(*edit) for edit in edits)]
    assert len({text(laid_out(layout, version + more), markdown) for version in versions}) == len(versions)


def test_a_page_has_the_same_text_under_each_of_its_urls():
    markup = f"{SHORT}<a href=#top>Top</a> <a href=?page=2>Next</a> <a href=index.html#x>Here</a> <a href=b>B</a>"
    assert len({text(markup, True, URL + end) for end in ("", "index.html", "?utm_source=x")}) == 1


def test_plain_text_has_a_line_for_each_item_and_row():
    markup = "<ul><li><p>a</p><ul><li>b</ul></ul><table><tr><th>long name<th>c<tr><td>d<td>e</table><pre>f\n  g</pre>"
    assert text(markup) == "- a\n  - b\n\nlong name | c\nd | e\n\nf\n  g"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<h2>A<a class=headerlink href=#a>¶</a></h2><h2><a href=#b>#</a> <a href=#b>B</a></h2>", "A\n\nB"),
        ("2<sup>10</sup> on the 1<sup>st</sup>", "2^10 on the 1st"),
        ("<ul><li><input type=checkbox checked> a<li><input type=checkbox> b</ul>", "- ☑ a\n- ☐ b"),
        ("a&#27;[31m&nbsp;b\ud800", "a [31m b\ufffd"),
        ("<br>a<br><br>b<div></div><p> </p>c<br>", "a\nb\nc"),
        ("<header><h1>Title</h1>Menu</header><p>Text", "Title\n\nText"),
        ("<p>Shown all the time<p hidden>No<div role=tabpanel hidden>Tab</div>", "Shown all the time\n\nTab"),
        ("<div class=body role=main>Is <img alt='x + 1' src=a.png></div>", "Is x + 1"),
    ],
)
def test_text_is_what_a_reader_sees(markup, expected):
    assert text(markup) == expected


@pytest.mark.parametrize(
    "markup",
    ["", "<frameset><frame src=a>", "<nav>Menu</nav>", "<body><noscript>Turn on JavaScript.</noscript>"],
)
@pytest.mark.parametrize("markdown", [False, True])
def test_a_page_without_content_has_no_text(markup, markdown):
    assert text(markup, markdown) == ""


@pytest.mark.parametrize(
    "markup",
    [
        f"<form>{STORY}</form>",
        f"<noscript>{STORY}</noscript>",
        f"<div class=sidebar>{STORY}",
        f"<div hidden>{STORY}</div>",
        f"<main>Offer</main><h1>Flood</h1>{STORY * 2}",
        STORY.replace("<p>", "<p class=toc-entry>"),
    ],
    ids=["form", "noscript", "unclosed", "hidden", "wrong main", "many parts"],
)
def test_content_is_kept_though_it_is_marked_as_something_else(markup):
    assert text(markup).count("sandbags") == markup.count("sandbags")


def test_boxes_beside_an_article_are_left_out():
    teasers = "<div><a href=/1>Ten other floods</a></div>"
    found = text(f"<div class=a>Subscribe today</div><div class=b>{STORY}<hr>{teasers}</div>")
    assert (found.count("sandbags"), "Subscribe" in found, "Ten other" in found) == (30, False, False)
