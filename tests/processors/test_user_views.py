"""`page.emit`, `page.json` and `page.xpath`, as a user's processor meets them."""

import datetime
import decimal
import gzip
import socket

import pytest

from crawlpipe import Group, on_response
from crawlpipe.parsing.html.lxml_html import MAX_XPATH_DEPTH
from crawlpipe.parsing.html.lxml_xml import xml_characters
from crawlpipe.testing import MAX_MESSAGE_BYTES, try_processors
from tests.support import memory
from tests.support.markup import TANGLED, real_pages
from tests.support.vectors import vectors

A = "https://a.example"
HTML, XML, JSON = "text/html", "application/xml", "application/json"
RSS = """<?xml version="1.0"?><!-- made by hand -->
<rss xmlns:dc="http://purl.org/dc/elements/1.1/"><channel>
<item><link>/a</link><pubDate>May</pubDate><dc:creator>Ann</dc:creator><title><![CDATA[<A> &nbsp; & B]]></title></item>
<item><link>/b</link><m:content xmlns:m="urn:media" m:url="/b.png"/></item>
</channel></rss>"""


def result_of(function, body="<p>x", content_type=HTML, *headers, **options):
    """It is a link's page, since a seed that holds a feed is not given to processors."""
    headers = [("Content-Type", content_type), *headers]
    return try_processors(on_response(function), body, headers=headers, depth=1, **options).result


def value_of(read, *response):
    result = result_of(lambda page: page.emit({"value": read(page)}), *response)
    assert result.group is Group.SUCCESSFUL, result.detail
    return result.records[0]["value"]


def failure_of(function, *response, **options):
    result = result_of(function, *response, **options)
    assert (result.group, result.reason) == (Group.FAILURE, "processor_error")
    return result.detail


def found(expression, *response):
    return value_of(lambda page: page.xpath(expression), *response)


def circular():
    record = {}
    record["self"] = record
    return record


# Records


def test_records_come_in_order_and_a_page_without_any_has_null():
    def rows(page):
        for cell in page.css("li"):
            page.emit({"name": cell.text(), "on": datetime.date(2024, 5, 1), 7: (1, None)})

    expected = [{"name": name, "on": "2024-05-01", "7": [1, None]} for name in "ab"]
    assert list(result_of(rows, "<li>a<li>b").records) == expected
    assert result_of(rows, "<p>none").records is None


def test_a_reused_dict_is_copied_each_time():
    def reuse(page):
        record = {"seen": []}
        for number in (1, 2):
            record["seen"].append(number)
            page.emit(record)
        record.clear()

    assert list(result_of(reuse).records) == [{"seen": [1]}, {"seen": [1, 2]}]


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (lambda page: {"tags": {"a"}}, "serializable: set"),
        (lambda page: {"price": decimal.Decimal(1)}, "Decimal"),
        (lambda page: {"name": page.css("p")[0]}, "LexborNode"),
        (lambda page: {"name": page.xpath("//p")}, "HtmlElement"),
        (lambda page: {"id": 2**70}, "64-bit"),
        (lambda page: {"name": "\ud800"}, "surrogates"),
        (lambda page: circular(), "Recursion"),
        (lambda page: ["a"], "a record is a dict, not list"),
        (lambda page: {"text": "x" * MAX_MESSAGE_BYTES}, f"the limit is {MAX_MESSAGE_BYTES}"),
    ],
)
def test_a_record_that_cannot_be_written_fails_its_page_with_the_cause(record, cause):
    assert cause in failure_of(lambda page: page.emit(record(page)))


async def test_a_bad_record_fails_its_order_alone():
    @on_response
    def emit(page):
        page.emit({"value": {"set": {1}, "big": "x" * 1_000_000}.get(page.url.rpartition("/")[2], 1)})

    web = {f"{A}/{path}": memory.page("/set", "/big", "/good") for path in ("", "set", "big", "good")}
    world = await memory.World(web, processors=[emit]).seed(f"{A}/").run()
    assert [world.final(url)["reason"] for url in web] == ["http_200", "processor_error", "processor_error", "http_200"]
    assert world.final(f"{A}/good")["records"] == [{"value": 1}]


# JSON


@pytest.mark.parametrize(
    ("content_type", "encoding"),
    [
        *((kind, encoding) for kind in (JSON, HTML, "text/plain") for encoding in ("utf-8", "utf-8-sig", "utf-16")),
        ("application/octet-stream", "utf-8"),
        (f"{JSON}; charset=iso-8859-1", "latin-1"),
        (f"{JSON}; charset=utf-16be", "utf-16-be"),
    ],
)
def test_json_is_read_whatever_its_media_type_and_encoding(content_type, encoding):
    body = '{"name": "<b>café</b> &amp;"}'.encode(encoding)
    assert value_of(lambda page: page.json(), body, content_type) == {"name": "<b>café</b> &amp;"}


def test_compressed_json_is_read():
    assert value_of(lambda page: page.json(), gzip.compress(b"[1]"), JSON, ("Content-Encoding", "gzip")) == [1]


@pytest.mark.parametrize("body", ["", "<h1>Oops</h1>", '{"a": 1} x'])
def test_a_body_that_is_no_json_is_named_by_its_status_and_type(body):
    assert "the body (200, text/html) is no JSON" in failure_of(lambda page: page.json(), body)


def test_json_that_was_cut_names_the_setting():
    assert "fetch.max_bytes" in failure_of(lambda page: page.json(), "[1, 2, 3]", JSON, settings={"fetch.max_bytes": 5})


# XPath in HTML


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("//a/@href", ["/x"]),
        ("//td//text()", ["a & ", "b", " c"]),
        ("string(/html/body/table/tbody/tr/td)", "a & b c"),  # As a browser's "Copy XPath" writes it.
        ("count(//a)", 1),
        ("boolean(//input[@checked])", True),
        ("string(//comment())", " a -- b "),
        ("//p/text()", ["late"]),
        ("//nav", []),
    ],
)
def test_xpath_gives_strings_numbers_and_truth_values(expression, expected):
    body = "<table><tr><td>a &amp; <a href=/x>b</a><!-- a -- b --> c</table><input checked></body></html><p>late"
    assert found(expression, body) == expected


def test_an_element_can_be_searched_further():
    def rows(page):
        return [(row.get("id"), row.xpath("b/text()"), row.text_content()) for row in page.xpath("//li")]

    assert value_of(rows, "<li id=1><b>a</b>!<li id=2>b") == [["1", ["a"], "a!"], ["2", [], "b"]]


def test_xpath_and_css_find_the_same_on_real_pages():
    def differences(page):
        pairs = {"//a[@href]": "a[href]", "//div/p": "div > p", "//tbody/tr": "tbody > tr", "//body//*": "body *"}
        links = [xml_characters(node.attributes["href"] or "") for node in page.css("a[href]")]
        unequal = [path for path, selector in pairs.items() if len(page.xpath(path)) != len(page.css(selector))]
        return unequal if page.xpath("//a/@href") == links else [*unequal, "links"]

    pages = list(real_pages(vectors("real-pages")))[::3]
    assert len(pages) > 50
    for url, text in pages:
        assert value_of(differences, text, f"{HTML}; charset=utf-8") == [], url


@pytest.mark.parametrize(
    ("content_type", "start", "encoding", "word"),
    [
        (f"{HTML}; charset=windows-1251", "", "cp1251", "Привет"),
        (f"{HTML}; charset=utf-8", "<meta charset=gbk>", "utf-8", "café"),
        (HTML, "<meta charset=shift_jis>", "shift_jis", "日本語"),
        (HTML, '<?xml version="1.0" encoding="iso-8859-2"?>', "iso-8859-2", "Łódź"),
        (XML, '<?xml version="1.0" encoding="iso-8859-2"?>', "iso-8859-2", "Łódź"),
        (XML, '<?xml version="1.0" encoding="utf-16"?>', "utf-16", "Łódź"),
        (XML, '<?xml version="1.0" encoding="utf-16"?>', "utf-8", "Łódź"),
        (XML, '<?xml version="1.0" encoding="unheard-of"?>', "utf-8-sig", "Łódź"),
    ],
)
def test_xpath_reads_the_text_in_its_charset(content_type, start, encoding, word):
    assert found("//p/text()", f"{start}<p>{word}</p>".encode(encoding), content_type) == [word]


def test_xhtml_needs_no_prefix_and_may_close_any_element_itself():
    body = '<?xml version="1.0"?><html xmlns="http://www.w3.org/1999/xhtml"><script src="a"/><p>a&nbsp;b</p></html>'
    assert found("//p/text()", body, "application/xhtml+xml") == ["a\xa0b"]


@pytest.mark.parametrize("content_type", [HTML, XML, "image/png"])
@pytest.mark.parametrize("body", [b"", b" \n"])
def test_an_empty_body_has_no_matches(body, content_type):
    assert found("//p | //dc:creator", body, content_type) == []


def test_odd_names_and_control_characters_lose_nothing_else():
    body = '<p @click=a {{b}} "c" :d=1 title="\x01">a\0b\x0bc\fd<o:p>e</o:p><x"y>f</x"y><?php g ?><!--\x02--->h'
    assert found("concat(//p/@title, //p)", body) == "\ufffdab\ufffdc defh"


def test_what_follows_thousands_of_unclosed_tags_is_found():
    assert found("//a/text()", "<span>" * (MAX_XPATH_DEPTH - 3) + "<a>end</a>") == ["end"]
    assert "too deep" in failure_of(lambda page: page.xpath("//a"), "<span>" * MAX_XPATH_DEPTH)


@pytest.mark.parametrize("name", ["nested blocks", "attributes"])
def test_a_page_that_would_stall_the_tree_builder_fails_and_is_not_cut(name):
    assert "to build its tree" in failure_of(lambda page: page.xpath("//a"), TANGLED[name])


@pytest.mark.parametrize("content_type", [HTML, XML])
@pytest.mark.parametrize("expression", ["//p[", "", "//p[nothing(.)]", "$name", "p::text", "//p\0"])
def test_a_bad_expression_is_named(expression, content_type):
    assert f"the XPath {expression!r}" in failure_of(lambda page: page.xpath(expression), "<p/>", content_type)


# XPath in XML


@pytest.mark.parametrize("content_type", ["application/rss+xml", "text/xml", HTML, "text/plain"])
def test_a_feed_is_xml_whatever_text_it_is_served_as(content_type):
    expression = "//link/text() | //pubDate/text() | //dc:creator/text() | //title/text() | //m:content/@m:url"
    assert found(expression, RSS, content_type) == ["/a", "May", "Ann", "<A> &nbsp; & B", "/b", "/b.png"]


def test_an_element_of_a_feed_knows_the_documents_prefixes():
    def items(page):
        return [item.xpath("concat(dc:creator, m:content/@m:url, absent:name)") for item in page.xpath("//item")]

    assert value_of(items, RSS, XML) == ["Ann", "/b.png"]


def test_default_namespaces_need_no_prefix():
    body = '<feed xmlns="http://www.w3.org/2005/Atom"><entry xml:lang="en"><p xmlns="urn:other">a</p></entry></feed>'
    assert found("/feed/entry[@xml:lang='en']/p/text()", body, "application/atom+xml") == ["a"]


def test_a_prefix_matches_wherever_the_document_writes_it():
    body = '<r><n:a xmlns:n="urn:1">1</n:a><n:a xmlns:n="urn:2">2</n:a><n:a>3</n:a><u:a>4</u:a><a>5</a></r>'
    assert found("//n:a/text() | //u:a/text()", body, XML) == ["1", "2", "3", "4"]


@pytest.mark.parametrize(
    ("start", "written", "read"),
    [
        ('\n <?xml version="1.0"?>', "a", "a"),
        ("", "/?a=1&b=2 & c", "/?a=1&b=2 & c"),
        ("", "&nbsp;&eacute;&LT;&unheard;", "\xa0é<&unheard;"),
        ("", "a\0b\x1b&#0;&#x1B;&#xD83D;&#99999999;&#233;", "a\ufffdb" + "\ufffd" * 5 + "é"),
        ('<!DOCTYPE r [<!ENTITY copy "Ours">]>', "a &copy; b", "a Ours b"),
    ],
)
def test_the_usual_mistakes_of_feeds_lose_no_text(start, written, read):
    assert found("//a/text()", f"{start}<r><a>{written}</a><a>x &amp; y</a></r>", XML) == [read, "x & y"]


@pytest.mark.parametrize(
    "body",
    ["<r></b><a/></r>", "<br/>Warning<r><a/></r>", "<r><a>cut", "no markup", "<r>" * 3000 + "<a/>" + "</r>" * 3000],
    ids=["stray end tag", "text before the root", "cut", "no markup", "too deep"],
)
def test_xml_that_cannot_be_read_whole_fails_and_is_not_cut(body):
    assert "the XML cannot be read whole" in failure_of(lambda page: page.xpath("//a"), body, XML)


def test_entities_that_multiply_are_refused():
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(9))
    body = f'<!DOCTYPE r [<!ENTITY e0 "text">{entities}]><r>&e9;</r>'
    assert "amplification" in failure_of(lambda page: page.xpath("string(/r)"), body, XML)


@pytest.mark.parametrize(
    "doctype",
    [
        '[<!ENTITY e SYSTEM "{text}">]',
        '[<!-- <!ENTITY e "seems internal"> --><!ENTITY e SYSTEM "{text}">]',
        '[<!ENTITY % p SYSTEM "{dtd}">%p;<!-- <!ENTITY e ""> -->]',
        'SYSTEM "{dtd}" [<!-- <!ENTITY e ""> -->]',
        'SYSTEM "{url}" [<!ENTITY e SYSTEM "{url}">]',
    ],
)
def test_no_entity_is_read_from_a_file_or_a_server(tmp_path, doctype):
    (tmp_path / "text").write_text("private")
    (tmp_path / "dtd").write_text('<!ENTITY e "private">')
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/"
        body = f"<!DOCTYPE r {doctype.format(text=tmp_path / 'text', dtd=tmp_path / 'dtd', url=url)}><r>&e;</r>"
        result = result_of(lambda page: page.emit({"text": page.xpath("string(/r)")}), body, XML)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert result.records or "cannot be read whole" in result.detail
    assert "private" not in f"{result.records}"


def test_a_trial_takes_a_context_and_shows_the_links_that_have_options():
    @on_response
    def onward(page):
        page.add_link("/plain")
        page.add_link("/detail", context=page.context | {"n": 2})
        page.add_link("/search", form={"q": "a b"})

    assert try_processors(onward, context={"n": 1, "shop": "a"}).added == [
        {"url": "https://a.example/detail", "method": "GET", "body": None, "context": {"n": 2, "shop": "a"}},
        {"url": "https://a.example/search", "method": "POST", "body": "q=a+b", "context": None},
    ]


def test_a_trial_can_be_of_a_post_and_a_processor_that_yields_is_told_of_emit():
    @on_response
    def spider(page):
        yield {"method": page.method}

    result = try_processors(spider, form={"q": 1}).result
    assert (result.method, result.reason) == ("POST", "processor_error")
    assert result.detail.endswith("not generator: give a record to page.emit")
