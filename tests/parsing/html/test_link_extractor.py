import html
from contextlib import nullcontext

import pytest

from crawlpipe.parsing.html.link_extractor import MAX_FRAME_NESTING, extract_links
from crawlpipe.parsing.html.references import MAX_TEXT_LENGTH
from crawlpipe.parsing.html.tree import xhtml_as_html
from crawlpipe.parsing.link_resolver import Link
from tests.support.markup import TANGLED, without_tree

FOLDER = "http://a.example/d/"
URL = FOLDER + "p"


@pytest.fixture(autouse=True, params=[nullcontext, without_tree], ids=["tree", "no tree"])
def reader(request):
    with request.param():
        yield


def found(text, kind="page"):
    return [link.url.removeprefix(FOLDER) for link in extract_links(text, URL).links if link.kind == kind]


@pytest.mark.parametrize(
    ("text", "pages"),
    [
        ('<a href="b#1"><A HREF=a><a href="b#2"><area href=\'c\'><iframe src=d></iframe>', ["b", "a", "c", "d"]),
        ('<a href=""><a href="#top"><a name=x><iframe src=""></iframe>', ["p"]),
        ("<frameset><frame src=a></frameset>", ["a"]),
        ("<noscript>x</noscript><body>\ufeff<FRAMESET><frame src=a></frameset><a href=b>", ["a", "b"]),
        ('<a href="s?a=1&copy=2&amp;b=3&#38;c&lt">', ["s?a=1&copy=2&b=3&c%3C"]),
        (f'<a href="&#{"0" * 5000}97;"><a href="&#{"9" * 5000};">', ["a", "%EF%BF%BD"]),
        ('<a href="a" href="b"><a data-href="c" title="href=d">', ["a"]),
        ('<!-- <a href=a> --><p title="<a href=b>"><textarea><a href=c></textarea><a href=d>', ["d"]),
        ("<script><!--<script></script><a href=a></script><a href=b>", ["b"]),
        ('<p><!-- > <a href="a"> -->', []),
        ("<template><template></template><a href=a></template><a href=b>", ["b"]),
        ("<noscript><a href=a></noscript><plaintext></plaintext><a href=b>", ["a"]),
        ("<svg><title/><a xlink:href=a /></svg><a href=b>", ["a", "b"]),
        ("<div><svg><path></div><textarea><a href=a></textarea>", []),
        ('<a href="a"><a href="b', ["a"]),
        ('<a href="mailto:x"><a href="http://[host]/"><form action=a><link rel=prev href=b>', []),
        ('<link rel="Next prefetch" href=a><link rel=next><link rel=next href="">', ["a"]),
        ('<iframe src="about:blank" data-lazy-src="a.html"></iframe>', ["a.html"]),
        ("<div><template shadowrootmode=open><a href=a></a><template><a href=b></template></template></div>", ["a"]),
        ('<iframe srcdoc="<a href=a></a><base href=f/>"></iframe><iframe srcdoc="&lt;a href=b>">', ["f/a", "b"]),
        ("""<base href=f/><iframe srcdoc="<meta http-equiv=refresh content='0;a'>">""", ["f/a"]),
        ('<a href=a><base target=_top><base href="f/"><base href="g/">', ["f/a"]),
        ('<base href="http://["><a href=a>', ["a"]),
        ('<base href="javascript:;"><a href=a>', ["a"]),
        ('<base href="ftp://b.example/"><a href=a><a href="http://b.example">', ["http://b.example/"]),
    ],
    ids=lambda value: str(value)[:40],
)
def test_pages_are_those_that_a_parser_finds(text, pages):
    assert found(text) == pages


@pytest.mark.parametrize(
    ("text", "assets"),
    [
        ('<img src=a srcset="b 1x,c,d 2x, e, f (g, h) 3x"><img src="">', ["a", "b", "c,d", "e", "f"]),
        ('<link rel="Shortcut Icon" href=a><link href=b rel=stylesheet><link rel=preconnect href=c>', ["a", "b"]),
        ("<video src=a poster=b><source src=c><track src=d></video><audio src=e>", list("abcde")),
        ("<script src=a></script><embed src=b><object data=c>", ["a", "b", "c"]),
        ('<style>@import "a"; p { background: url(b) }</style>', ["a", "b"]),
        ('<p style="background: url(&quot;a&quot;)"><a href="x" STYLE="b:url&#40;b)">', ["a", "b"]),
        ("<svg><style><![CDATA[ g { fill: url(a) } ]]></style><g style='fill:url(#b)'/></svg>", ["a"]),
        ('<img src="data:," data-src=a.jpg data-srcset="b.jpg 2x, c.jpg 3x">', ["a.jpg", "b.jpg", "c.jpg"]),
        ("<img data-original=a.gif data-lazy-src=b/1><source data-lazy-srcset=c.gif>", ["a.gif", "b/1", "c.gif"]),
        ("<video data-poster=a.png></video><script data-rocket-src=b.js></script>", ["a.png", "b.js"]),
        ("""<img data-lazy=true data-src="a_{width}x.jpg" data-original='["b.jpg"]' data-name=c.jpg>""", []),
        (
            '<div data-bg=a.jpg><p data-bg="url(b)"><i data-src=c.png?v=1><b data-bg=red data-src=/api>',
            ["a.jpg", "b", "c.png?v=1"],
        ),
        ("<body background=a><table background=b><tr><td background=c>", ["a", "b", "c"]),
        ("<input type=Image src=a><input type=text src=b><input src=c>", ["a"]),
        ('<link rel=preload as=image imagesrcset="a 1x, b 2x">', ["a", "b"]),
        ('<svg><use href="a#i"/><use xlink:href="b#i"/><use href="#own"/><image href=c /></svg>', ["a", "b", "c"]),
        ('<iframe srcdoc="<img src=a><title>b</title>"></iframe>', ["a"]),
        ("<svg><style/>url(a)</svg>", []),
        ('<img src="data:image/png;base64,AAAA"><img src=a><a href=a>', []),
    ],
)
def test_assets_are_what_the_page_loads(text, assets):
    assert found(text, "asset") == assets


@pytest.mark.parametrize(
    ("text", "redirect", "pages"),
    [
        ('<meta http-equiv="Refresh" content="0;url=n">', FOLDER + "n", []),
        ('<meta http-equiv=refresh content="5;url=n">', None, ["n"]),
        ('<noscript><meta http-equiv=refresh content="0;url=n"></noscript>', None, ["n"]),
        ('<head><noscript><img src=i><meta http-equiv=refresh content="0;n"></noscript><a href=a>', None, ["n", "a"]),
        ('<noscript><p></p></noscript><meta http-equiv=refresh content="0;n">', FOLDER + "n", []),
        ('<meta http-equiv=refresh content="0">', None, []),
        ('<base href=f/><meta http-equiv=refresh content="0;url=../p#top">', None, []),
        ('<meta http-equiv=refresh content="9"><meta http-equiv=refresh content="0;n">', None, ["n"]),
        ('<meta http-equiv=refresh content="soon"><meta http-equiv=refresh content="0;n">', FOLDER + "n", []),
        ('<meta name=refresh content="0;n">', None, []),
    ],
)
def test_only_an_immediate_refresh_to_another_url_is_a_redirect(text, redirect, pages):
    assert (extract_links(text, URL).redirect, found(text)) == (redirect, pages)


def test_the_first_title_and_canonical_count():
    markup = extract_links(
        "<svg><title>Icon</title></svg><title> A &amp\n<b> </title><title>B</title>"
        '<link rel="alternate" href="x"><link rel=Canonical href="c#f"><link rel=canonical href=d>',
        URL,
    )
    assert (markup.title, markup.canonical, markup.links) == ("A & <b>", FOLDER + "c", [])


def test_a_title_is_cut_and_holds_no_surrogate():
    assert extract_links("<title>\ud800&#xD800;" + "x" * 9999, URL).title == "\ufffd\ufffd".ljust(MAX_TEXT_LENGTH, "x")


def test_only_meta_tags_that_may_address_a_robot_are_kept():
    text = '<meta name=ROBOTS content=ALL><meta content="NoIndex" name="Anybot"><meta name=viewport content=x>'
    assert extract_links(text, URL).robots_metas == [("robots", "all"), ("anybot", "noindex")]


def test_link_text_is_the_text_of_the_first_anchor_to_a_url():
    text = (
        '<img src=a><a href=a rel="NoFollow  ugc"> One<!-- x --> <b>&amp;</b><script>no</script><br>two </a> out'
        "<a href=a#f>again</a><area href=b>out<a href=c>open<a href=d>last"
    )
    assert extract_links(text, URL, link_text=True).links == [
        Link(FOLDER + "a", "page", "One & two", "nofollow ugc"),
        Link(FOLDER + "b", "page", ""),
        Link(FOLDER + "c", "page", "open"),
        Link(FOLDER + "d", "page", "last"),
    ]


def test_an_anchor_gives_its_text_to_a_url_that_another_element_named_first():
    text = "<link rel=next href=./a><a href=a>Next <svg><style>g{}</style></svg>\xa0page</a>"
    assert extract_links(text, URL, link_text=True).links == [Link(FOLDER + "a", "page", "Next \xa0page")]


def test_frames_in_frames_are_read_to_a_limit():
    text = ""
    for level in reversed(range(MAX_FRAME_NESTING + 2)):
        text = f'<a href={level}></a><iframe srcdoc="{html.escape(text)}"></iframe>'
    assert found(text) == list(map(str, range(MAX_FRAME_NESTING + 1)))


@pytest.mark.parametrize("name", ["script", "title", "style", "textarea", "iframe", "template"])
def test_a_self_closed_element_ends_in_xhtml_but_not_in_html(name):
    text = f"""<{name} lang='>' id="/>"\n/><br/><a href="a"/>"""
    assert (found(xhtml_as_html(text)), found(text)) == (["a"], [])


def test_xhtml_keeps_what_is_no_self_closed_tag():
    text = """<script>write("<script src=a.js/>"); x = "<b/><!--"</script><a href=/x/><p/>"""
    assert xhtml_as_html(text) == text.replace("<p/>", "<p></p>")


def test_elements_below_the_depth_of_a_browsers_tree_keep_their_text():
    text = "<font>r<br>" * 600 + "<a href=a>hi</a><style>p{x:url(s)}</style><title>t</title>"
    markup = extract_links(text, URL, link_text=True)
    assert (markup.links, markup.title) == ([Link(FOLDER + "a", "page", "hi"), Link(FOLDER + "s", "asset")], "t")


@pytest.mark.parametrize("name", TANGLED)
def test_a_tangled_page_gives_its_links_and_title(name):
    markup = extract_links(f"<title>t</title><a href=a>one</a>{TANGLED[name]}<a href=b>two</a>", URL, link_text=True)
    assert markup.title == "t"
    assert {Link(FOLDER + "a", "page", "one"), Link(FOLDER + "b", "page", "two")} <= set(markup.links)


def test_a_query_is_sent_in_the_encoding_of_its_page():
    assert extract_links('<a href="?q=да">', URL, "windows-1251").links == [Link(URL + "?q=%E4%E0")]
    assert extract_links('<meta http-equiv=refresh content="0;url=?q=да">', URL, "cp1251").redirect == URL + "?q=%E4%E0"


@pytest.mark.parametrize("unit", ["<div>", "<", "<a ", '<a x="', "<!--", "<svg></x>", "<script><!--", "<title>", "&#"])
@pytest.mark.parametrize("link_text", [False, True])
def test_markup_that_never_closes_is_read_to_its_end(unit, link_text):
    markup = extract_links('<a href="a">' + unit * 50_000, URL, link_text=link_text)
    assert [link.url for link in markup.links] == [FOLDER + "a"]
