import pytest

from crawlpipe.parsing.headers.location import parse_location


def location(*values):
    return parse_location([value.decode("latin-1") for value in values], "http://a.example/d/p")


@pytest.mark.parametrize(
    ("value", "url"),
    [
        (b"/caf\xe9?\xe9", "http://a.example/caf%E9?%E9"),
        ("/voilà".encode(), "http://a.example/voil%C3%A0"),
        ("//bücher.example/".encode(), "http://xn--bcher-kva.example/"),
        (b"/a b?c d", "http://a.example/a%20b?c%20d"),
        (b"../t#part", "http://a.example/t"),
        (b"/a_%26_b?n=http%3A%2F%2Fa%2F&q=%27", "http://a.example/a_%26_b?n=http%3A%2F%2Fa%2F&q=%27"),
        (b"///b.example/x", "http://b.example/x"),
        (b"/a,b", "http://a.example/a,b"),
    ],
)
def test_a_location_keeps_its_bytes_and_escapes(value, url):
    assert location(value) == url


def test_repeats_that_agree_are_one_location():
    assert location(b"/t", b"../t", b"") == "http://a.example/t"


@pytest.mark.parametrize(
    "values", [(), (b" ",), (b"/a", b"/b"), (b"/a", b"http://["), (b"ftp://a.example/",), (b"//caf\xe9.example/",)]
)
def test_a_missing_unusable_or_disputed_location_is_none(values):
    assert location(*values) is None
