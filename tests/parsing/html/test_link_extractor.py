import pytest

from crawlpipe.parsing.html.link_extractor import MAX_TEXT_LENGTH, extract_links
from crawlpipe.parsing.link_resolver import Link

FOLDER = "http://a.example/d/"
URL = FOLDER + "p"


def found(text, kind="page"):
    return [link.url.removeprefix(FOLDER) for link in extract_links(text, URL).links if link.kind == kind]


@pytest.mark.parametrize(
    ("text", "pages"),
    [
        ('<a href="b#1"><A HREF=a><a href="b#2"><area href=\'c\'><iframe src=d></iframe>', ["b", "a", "c", "d"]),
        ('<a href=""><a href="#top"><a name=x><iframe src=""></iframe>', ["p"]),
        ("<frameset><frame src=a></frameset>", ["a"]),
        ("<p><frame src=a>", []),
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
        ('<a href="mailto:x"><a href="http://[host]/"><form action=a><link rel=next href=b>', []),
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


def test_an_area_in_a_drawing_is_no_link_and_has_no_text():
    assert extract_links("<svg><area href=a>", URL, link_text=True).links == []


def test_a_query_is_sent_in_the_encoding_of_its_page():
    assert extract_links('<a href="?q=да">', URL, "windows-1251").links == [Link(URL + "?q=%E4%E0")]


@pytest.mark.parametrize("unit", ["<div>", "<", "<a ", '<a x="', "<!--", "<svg></x>", "<script><!--", "<title>", "&#"])
@pytest.mark.parametrize("link_text", [False, True])
def test_markup_that_never_closes_is_read_to_its_end(unit, link_text):
    markup = extract_links('<a href="a">' + unit * 50_000, URL, link_text=link_text)
    assert [link.url for link in markup.links] == [FOLDER + "a"]
