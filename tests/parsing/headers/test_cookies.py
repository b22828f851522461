import pytest

from crawlpipe.parsing.headers.cookies import (
    MAX_COOKIE_BYTES,
    MAX_COOKIES,
    MAX_JAR_BYTES,
    cookie_header,
    redact_cookie,
    update_jar,
)

URL = "https://www.example.com/d/p?x=/y"
NOW = 1_700_000_000.0


def jar(*lines, url=URL, before=()):
    return update_jar(before, lines, url, NOW)


@pytest.mark.parametrize("pair", ['a="b c"', "a=b,c", 'a={"k":[1]}', "a=b==", "a=caf\xe9%20", "a=", "a[0]=1", "bare"])
def test_a_value_goes_back_unchanged(pair):
    assert cookie_header(jar(f" {pair} ; HttpOnly"), URL, NOW) == pair


@pytest.mark.parametrize(
    ("attributes", "url", "sent"),
    [
        ("", "http://www.example.com:81/d", True),
        ("", "https://www.example.com/dd", False),
        ("", "https://example.com/d/", False),
        ("", "https://a.www.example.com/d/", False),
        ("Path=/", "https://www.example.com/e", True),
        ("Path=e", "https://www.example.com/e", False),
        ("Secure", "http://www.example.com/d/", False),
        ("DOMAIN=.Example.com", "https://shop.example.com/d/", True),
        ("Domain=example.com", "https://badexample.com/d/", False),
        ("Domain=www.example.com", "https://a.www.example.com/d/", True),
    ],
)
def test_a_cookie_goes_only_where_it_belongs(attributes, url, sent):
    assert cookie_header(jar(f"a=b; {attributes}"), url, NOW) == ("a=b" if sent else None)


@pytest.mark.parametrize(
    ("line", "url"),
    [
        ("a=b; Domain=com", URL),
        ("a=b; Domain=other.com", URL),
        ("a=b; Domain=github.io", "https://someone.github.io/"),
        ("a=b; Domain=0.0.2", "http://127.0.0.2/"),
        ("a=b; Secure", "http://www.example.com/"),
        ("a=b\rc", URL),
        ("=", URL),
        ("a=" + "b" * MAX_COOKIE_BYTES, URL),
    ],
    ids=lambda value: value[:30],
)
def test_what_a_browser_refuses_is_refused(line, url):
    assert jar(line, url=url) == ()


def test_a_public_suffix_keeps_its_cookie_to_itself():
    cookies = jar("a=b; Domain=github.io", url="https://github.io/")
    assert [cookie_header(cookies, f"https://{name}/", NOW) for name in ("github.io", "x.github.io")] == ["a=b", None]


@pytest.mark.parametrize(
    ("attributes", "header"),
    [
        ("Max-Age=0", None),
        ("Max-Age=-5", None),
        ("Expires=Thu, 01-Jan-1970 00:00:01 GMT", None),
        ("Expires=Thu, 01-Jan-1970 00:00:01 GMT; Max-Age=60", "a=2"),
        ("Expires=never; Max-Age=x", "a=2"),
    ],
)
def test_a_past_time_deletes_a_cookie(attributes, header):
    assert cookie_header(jar(f"a=2; {attributes}", before=jar("a=1")), URL, NOW) == header


def test_longer_paths_go_first_and_a_new_value_keeps_its_place():
    assert cookie_header(jar("a=1; Path=/", "b=2", "c=3", "b=4"), URL, NOW) == "b=4; c=3; a=1"


def test_a_cookie_is_sent_until_it_expires():
    cookies = jar("a=1; Max-Age=5", "b=2", "c=3; Expires=Tue, 14 Nov 2023 22:13:27 GMT", f"d=4; Max-Age={'9' * 900}")
    assert [cookie_header(cookies, URL, NOW + after) for after in (4, 5, 7)] == [
        "a=1; b=2; c=3; d=4",
        "b=2; c=3; d=4",
        "b=2; d=4",
    ]
    assert cookie_header(jar("a=1; Max-Age=9", before=cookies[:1]), URL, NOW + 8) == "a=1"


def test_a_full_jar_keeps_the_newest():
    many = jar(*(f"{n}=x" for n in range(MAX_COOKIES + 1)))
    assert [cookie.name for cookie in many] == [str(n) for n in range(1, MAX_COOKIES + 1)]
    large = jar(*(f"{n}={'x' * 4000}" for n in range(10)))
    assert large[-1].name == "9" and MAX_JAR_BYTES / 2 < len(cookie_header(large, URL, NOW)) <= MAX_JAR_BYTES


@pytest.mark.parametrize(
    ("line", "shown"),
    [
        ("a=secret; Path=/; HttpOnly", "a=***; Path=/; HttpOnly"),
        ("secret", "***"),
        ('a="sec;ret"', "a=***; ***"),
        ("a=secret; Path=/, b=secret", "a=***; Path=***"),
    ],
)
def test_no_value_is_shown(line, shown):
    assert redact_cookie(line) == shown


def test_a_log_shows_no_value():
    assert repr(jar("a=secret")) == "(Cookie('a' for www.example.com/d),)"
