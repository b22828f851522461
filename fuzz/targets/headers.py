"""Response headers. A line feed divides the values of a repeated header."""

from targets.urls import BASE, check_url

from crawlpipe.parsing.headers.cookies import MAX_COOKIES, cookie_header, redact_cookie, update_jar
from crawlpipe.parsing.headers.location import parse_location
from crawlpipe.parsing.headers.refresh import MAX_REFRESH_SECONDS, parse_refresh, parse_refresh_headers
from crawlpipe.parsing.headers.retry_after import MAX_RETRY_AFTER, parse_retry_after

NOW = 1_700_000_000.0
ENCODINGS = ("utf-8", "windows-1252", "shift_jis", "iso-2022-jp", "gb18030", "big5", "euc-kr", "x-user-defined")


def values(data):
    return data.decode("latin-1").split("\n")


def location(data):
    if url := parse_location(values(data), BASE):
        check_url(url)


def refresh(data):
    in_a_page = parse_refresh(data.decode(errors="surrogateescape"), BASE, ENCODINGS[len(data) % len(ENCODINGS)])
    for found in filter(None, [parse_refresh_headers(values(data), BASE), in_a_page]):
        assert 0 <= found.seconds <= MAX_REFRESH_SECONDS
        if found.url:
            check_url(found.url)


def cookies(data):
    """Checks cookies, and also Retry-After, which shares the date parser."""
    lines = values(data)
    jar = update_jar((), lines, "https://www.a.example/d/p", NOW)
    assert len(jar) <= MAX_COOKIES
    assert cookie_header(jar, "https://b.example/d/p") is None
    assert not {"\0", "\r", "\n"} & set(cookie_header(jar, "https://www.a.example/d/p") or "")
    assert all(redact_cookie(line).partition(";")[0].endswith("***") for line in lines)
    assert 0 <= (parse_retry_after(lines, lines[1:], NOW) or 0) <= MAX_RETRY_AFTER


EXAMPLES = {
    location: [
        b"https://u:p@B\xc3\xbccher.example:443/a/../%2e/b\xe9 c?q=%26'#f",
        b"//0x7f.1:80/\n//127.0.0.1/",
        b"http:\\\\[::ffff:1.2.3.4]/;jsessionid=1/(S(a))/?PHPSESSID=2&x",
        b"http://xn--bcher-kva.example./%2E%2E/",
    ],
    refresh: [
        b"0; URL = 'http://b.example/a?\xc3\xa9#f'x",
        b'1.5,"../b"',
        b"5\n.0;url=//b\xc3\xbc.example/?\xe3\x81\x82",
    ],
    cookies: [
        b'a="b c"; Domain=.a.example; Path=/d; Secure; HttpOnly; Max-Age=10\nd; Domain=example\na=; Max-Age=-1',
        b"a=b; Expires=Sunday, 06-Nov-94 08:49:37 GMT\nSun Nov  6 08:49:60 2094 +0100\n120, 1.5",
    ],
}
