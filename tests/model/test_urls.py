import json

import pytest

from crawlpipe.model.urls import MAX_WRITTEN_HOST_LENGTH, host_of, hostname_of, normalize, origin_of, parse_host
from tests.support.vectors import vectors


def cases(name):
    return [case for case in json.loads(vectors(f"wpt-url/{name}").read_text("utf-8")) if isinstance(case, dict)]


def requested(case):
    """What the standard expects, without fragment and userinfo."""
    if case.get("protocol") not in ("http:", "https:"):
        return None
    query = "".join(case["href"].partition("#")[0].partition("?")[1:])
    return f"{case['protocol']}//{case['host']}{case['pathname']}{query}"


def test_every_case_of_the_url_standard_is_parsed_or_refused():
    data = cases("urltestdata.json")
    assert (len(data), sum(requested(case) is not None for case in data)) == (891, 247)
    assert [case for case in data if normalize(case["input"], case["base"]) != requested(case)] == []


def test_origin_and_hostname_are_those_of_the_url_standard():
    for case in filter(requested, cases("urltestdata.json")):
        url = requested(case)
        assert (origin_of(url), hostname_of(url)) == (f"{case['protocol']}//{case['host']}", case["hostname"])
        assert host_of(url)
        assert normalize(url) == url


@pytest.mark.parametrize("name", ["toascii.json", "IdnaTestV2.json"])
def test_international_hosts_become_ascii_as_the_standard_says(name):
    data = [case for case in cases(name) if case["input"]]  # An empty host cannot be written in a URL.
    expected = [case["output"] and f"https://{case['output']}/x" for case in data]
    assert [normalize(f"https://{case['input']}/x") for case in data] == expected


def test_queries_are_percent_encoded_as_the_standard_says():
    for case in cases("percent-encoding.json"):
        for encoding, query in case["output"].items():
            assert normalize(f"/?{case['input']}", "http://a.example/", encoding) == f"http://a.example/?{query}"


@pytest.mark.parametrize(
    ("text", "encoding", "expected"),
    [
        ("HTTP://U:p@A.Example:80/a/../b@c#f", "utf-8", "http://a.example/b@c"),
        ("\n /x \n", "utf-8", "http://a.example/x"),
        ("/a_%26_b?n=http%3A%2F&q=%27&bare", "utf-8", "http://a.example/a_%26_b?n=http%3A%2F&q=%27&bare"),
        ("//bücher.example", "windows-1251", "http://xn--bcher-kva.example/"),
        ("/да?q=да", "windows-1251", "http://a.example/%D0%B4%D0%B0?q=%E4%E0"),
        ("?q=да", "windows-1252", "http://a.example/d/p?q=%26%231076%3B%26%231072%3B"),
        ("?q=é", "utf-16le", "http://a.example/d/p?q=%C3%A9"),
        ("?q=é", "no such encoding", "http://a.example/d/p?q=%C3%A9"),
        (" ?a b\n'c #f", "windows-1252", "http://a.example/d/p?a%20b%27c%20"),
        ("x #?é", "windows-1252", "http://a.example/d/x%20"),
        ("/\ud800", "utf-8", "http://a.example/%EF%BF%BD"),
        ("javascript:go()", "utf-8", None),
        ("http://[host]/", "utf-8", None),
    ],
)
def test_a_reference_becomes_what_a_browser_would_request(text, encoding, expected):
    assert normalize(text, "http://a.example/d/p", encoding) == expected


def test_only_the_host_has_a_limit_of_length():
    long = "a" * (MAX_WRITTEN_HOST_LENGTH + 1)
    assert normalize(f"http://{long}@a.example/{long}") == f"http://a.example/{long}"
    assert normalize(f"x{long}", "http://a.example/") == f"http://a.example/x{long}"
    assert normalize(f" ht\ttp:\\\\{long}/") is None
    assert normalize(f"//{long}", "http://a.example/") is None


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://www.shop.example.co.uk:8443/x", "example.co.uk"),
        ("http://www.example.com./", "example.com"),
        ("http://a..example.com/", "example.com"),
        ("http://a.someone.github.io/", "someone.github.io"),
        ("http://co.uk/", "co.uk"),
        ("http://localhost:81/", "localhost"),
        ("http://127.0.0.2:81/", "127.0.0.2"),
        ("http://[::1]:81/", "[::1]"),
        ("http://./", "."),
        *((text, "") for text in ("", "a.example", "ftp://a.example/", "http://A.example/", "http://u@a.example/")),
    ],
)
def test_a_host_is_a_registered_domain_or_an_address(url, host):
    assert host_of(url) == host


@pytest.mark.parametrize(
    ("text", "host"),
    [
        (" WWW.Example.com ", "example.com"),
        ("https://u:p@www.example.com:81/x?y", "example.com"),
        ("www.example.com:81/go?to=http://b.example/", "example.com"),
        ("www.bücher.de", "xn--bcher-kva.de"),
        ("0x7f.1", "127.0.0.1"),
        ("0:0::1", "[::1]"),
        ("[::1]:81", "[::1]"),
        ("", None),
        ("two words", None),
        ("ftp://a.example/", None),
    ],
)
def test_a_typed_name_gives_its_host(text, host):
    assert parse_host(text) == host
