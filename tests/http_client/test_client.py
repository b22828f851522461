import asyncio
import gzip
import time

import pytest
import uvloop

from crawlpipe.http_client.exchange_builder import MAX_REDIRECT_BODY_BYTES
from tests.support.fetching import client, fetch, request
from tests.support.web import Reply, Web, html, page, redirect, status, text

OK = b"HTTP/1.1 200 OK\r\n"
FOUND = b"HTTP/1.1 302 Found\r\nLocation: /t\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n\r\n"

TARGETS = ["/a_%26_b?n=http%3A%2F%2Fa%2F&q=%27", "/caf%e9/%7E[x]|?", "//a//b?%zz&&="]
DROPS = [Reply(close=True), Reply(reset=True), Reply(OK + b"Content-Ty", close=True)]
BROKEN_BODIES = [
    Reply(OK + b"Content-Length: 9\r\n\r\nok", close=True),
    Reply(OK + CHUNKED + b"2\r\nok\r\n", close=True),
    Reply(OK + CHUNKED + b"2\r\nok\r\nnonsense\r\n"),
    Reply(OK + CHUNKED + b"2\r\nok\r\n", then=(b"nonsense\r\n",)),
    Reply(OK + b"Server: x\r\n\r\n", then=(b"ok", b""), reset=True),
]
BROKEN_REDIRECTS = [
    Reply(FOUND + b"Content-Encoding: gzip\r\nContent-Length: 500\r\n\r\nmoved", close=True),
    Reply(FOUND + CHUNKED + b"nonsense\r\n"),
    Reply(FOUND + b"Content-Length: 500\r\n\r\n", drip=b""),
    Reply(FOUND + b"\r\n", drip=b"a" * 65_536, every=0),
]


@pytest.fixture
def web():
    with Web() as running:
        yield running


async def test_an_exchange_records_what_was_sent_and_what_came(web):
    site = web.site({"/": b"HTTP/1.1 200 Tr\xe8s bien\r\nx-A: caf\xe9\r\nX-a: 2\r\nContent-Length: 2\r\n\r\nhi"})
    before = time.time()
    exchange, body = await fetch(site.url(), headers=[("User-Agent", "bot/1")])
    assert (exchange.status, exchange.phrase, exchange.version, body) == (200, "Très bien", "1.1", b"hi")
    assert exchange.headers == [("x-A", "café"), ("X-a", "2"), ("Content-Length", "2")]
    assert (exchange.address, exchange.fault, exchange.truncated, exchange.unread) == (site.address, None, False, False)
    assert before <= exchange.began <= site.requests[0].began <= exchange.ended
    assert {name.lower(): value for name, value in exchange.request_headers} == site.requests[0].headers
    names = [name for name, _ in exchange.request_headers]
    assert names == ["Host", "User-Agent", "Accept", "Accept-Encoding", "Accept-Language"]


@pytest.mark.parametrize(
    ("given", "sent"), [([], b"Accept-Language: *"), ([("accept-language", "de")], b"accept-language: de")]
)
async def test_any_language_is_accepted_unless_one_is_given(web, given, sent):
    site = web.site()
    await fetch(site.url(), headers=given)
    assert [line for line in site.requests[0].head.splitlines() if b"language" in line.lower()] == [sent]


@pytest.mark.parametrize("step", [-3600, 3600])
async def test_an_exchange_keeps_its_length_when_the_clock_steps(web, monkeypatch, step):
    site, started = web.site({"/": Reply(page(), wait=0.05)}), time.monotonic()
    real = time.time
    async with client() as http:
        exchange, _ = await http.send(
            request(site.url()), lambda: monkeypatch.setattr(time, "time", lambda: real() + step)
        )
    assert 0.04 < exchange.ended - exchange.began <= time.monotonic() - started
    assert site.requests[0].ended <= exchange.ended <= time.time()


@pytest.mark.parametrize("target", TARGETS)
async def test_the_path_and_query_go_exactly_as_written(web, target):
    site = web.site()
    await fetch(site.url(target))
    assert site.paths == [target]


async def test_a_url_cannot_break_the_request_line(web):
    site = web.site()
    await fetch(site.url("/a b\r\nX: é#part"))
    assert site.paths == ["/a%20bX:%20%C3%A9"]


async def test_header_bytes_go_unchanged_and_cannot_add_a_line(web):
    site = web.site()
    given = [("Cookie", 'a=\xe9\xff"; b'), ("accept", "x/y"), ("A", "1\r\nB: 2"), ("C\r\nD", "3"), ("E", "да")]
    await fetch(site.url(), headers=[*given, ("Content-Length", "5")])
    assert site.requests[0].head.split(b"\r\n")[2:-4] == [
        b'Cookie: a=\xe9\xff"; b',
        b"accept: x/y",
        b"A: 1  B: 2",
        "E: да".encode(),
    ]


async def test_no_redirect_is_followed_no_cookie_kept_and_no_body_decoded(web):
    zipped = gzip.compress(b"hello")
    site = web.site({"/": redirect(302, "/z", "Set-Cookie: a=1"), "/z": html(zipped, "Content-Encoding: gzip")})
    async with client() as http:
        first, _ = await http.send(request(site.url()))
        assert (first.status, site.paths) == (302, ["/"])
        _, body = await http.send(request(site.url("/z")))
    assert body == zipped and "cookie" not in site.requests[1].headers


async def test_a_proxy_in_the_environment_is_ignored(web, monkeypatch):
    site, proxy = web.site({"/": page()}), web.site()
    monkeypatch.setenv("http_proxy", proxy.origin)
    monkeypatch.setenv("no_proxy", "")
    exchange, _ = await fetch(site.url())
    assert (exchange.status, proxy.connections) == (200, 0)


@pytest.mark.parametrize("drop", DROPS)
async def test_a_dropped_connection_is_never_retried_silently(web, drop):
    site = web.site({"/": [page(), drop, page()]})
    async with client() as http:
        await http.send(request(site.url()))
        exchange, _ = await http.send(request(site.url()))
    assert (exchange.fault, exchange.status, len(site.requests), site.connections) == ("connection_lost", None, 2, 1)


@pytest.mark.parametrize(("size", "truncated"), [(999, False), (1000, False), (1001, True), (3_000_000, True)])
async def test_a_body_is_cut_at_the_limit(web, size, truncated):
    exchange, body = await fetch(web.site({"/": text(b"a" * size)}).url(), max_bytes=1000)
    assert (len(body), exchange.truncated, exchange.fault) == (min(size, 1000), truncated, None)


async def test_an_endless_body_is_cut(web):
    exchange, body = await fetch(web.site({"/": Reply(OK + b"\r\n", drip=b"a" * 65_536, every=0)}).url())
    assert (len(body), exchange.truncated, exchange.fault) == (1_000_000, True, None)


@pytest.mark.parametrize(
    ("mode", "label", "read"),
    [
        ("html", "Text/HTML; charset=utf-8", True),
        ("html", "application/xhtml+xml", True),
        ("html", "application/atom+xml", True),
        ("html", "text/xml", True),
        ("html", "text/css", True),
        ("html", "", True),
        ("html", None, True),
        ("html", "image/png", False),
        ("html", "text/plain", False),
        ("html", "application/vnd.openxmlformats-officedocument.wordprocessingml.document", False),
        ("none", "text/html", False),
        ("all", "image/png", True),
    ],
)
async def test_only_the_wanted_bodies_are_read(web, mode, label, read):
    headers = [] if label is None else [f"Content-Type: {label}"]
    exchange, body = await fetch(web.site({"/": status(200, *headers, body="abc")}).url(), body=mode)
    assert (exchange.status, exchange.unread, body) == (200, not read, b"abc" if read else b"")


@pytest.mark.parametrize("reply", BROKEN_BODIES)
async def test_a_broken_body_keeps_its_status_and_headers(web, reply):
    exchange, _ = await fetch(web.site({"/": reply}).url())
    assert (exchange.fault, exchange.status, len(exchange.headers)) == ("incomplete_body", 200, 1)


@pytest.mark.parametrize(
    ("reply", "seen"),
    [(Reply(drip=b""), None), (Reply(OK, drip=b"A: b\r\n"), None), (Reply(OK + b"\r\n", drip=b"a"), 200)],
)
async def test_the_timeout_covers_the_whole_response(web, reply, seen):
    exchange, _ = await fetch(web.site({"/": reply}).url(), timeout=0.5)
    assert (exchange.fault, exchange.status) == ("timeout", seen)
    assert exchange.detail.endswith("within 0.5 s.")


@pytest.mark.parametrize("reply", BROKEN_REDIRECTS)
async def test_a_redirect_is_clean_whatever_its_body_does(web, reply):
    exchange, body = await fetch(web.site({"/": reply}).url(), timeout=3600)
    assert (exchange.status, exchange.fault, exchange.values("location")) == (302, None, ["/t"])
    assert len(body) <= MAX_REDIRECT_BODY_BYTES


async def test_a_refused_connection_is_a_connect_error(web):
    site = web.dead_site()
    exchange, _ = await fetch(site.url())
    assert (exchange.fault, exchange.status) == ("connect_error", None)
    assert exchange.detail == f"Could not connect to {site.authority}: connection refused."


@pytest.mark.parametrize("url", ["", "ftp://127.0.20.1/", "http://", "http://[x/", "http://a:99999/", "http://\ud800/"])
async def test_an_unusable_url_is_an_error(url):
    exchange, _ = await fetch(url)
    assert exchange.fault == "invalid_url"


async def test_on_sent_runs_once_and_only_for_a_request_that_goes_out(web):
    site, calls = web.site(), []
    async with client() as http:
        await http.send(request(web.dead_site().url()), lambda: calls.append("dead"))
        await http.send(request(site.url()), lambda: calls.append(len(site.requests)))
    assert (calls, len(site.requests)) == ([0], 1)


@pytest.mark.parametrize("error", [TimeoutError(), ConnectionResetError(), ValueError()])
async def test_what_on_sent_raises_stops_the_request_and_reaches_the_caller(web, error):
    def refuse():
        raise error

    site = web.site()
    async with client() as http:
        with pytest.raises(type(error)) as raised:
            await http.send(request(site.url("/never")), refuse)
        await http.send(request(site.url("/next")))
    assert raised.value is error and site.paths == ["/next"]


async def test_cancelling_a_request_closes_its_connection(web):
    site = web.site({"/": Reply(drip=b"")})
    async with client() as http, asyncio.timeout(20):
        task = asyncio.create_task(http.send(request(site.url(), timeout=3600)))
        while not site.requests:
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        while site.open_connections:
            await asyncio.sleep(0.01)


async def test_there_is_no_limit_on_requests_at_once(web):
    site = web.site({"/": Reply(drip=b"", every=0.2)})
    async with client() as http, asyncio.timeout(60):
        tasks = [asyncio.create_task(http.send(request(site.url(), timeout=3600))) for _ in range(150)]
        while len(site.requests) < 150:
            await asyncio.sleep(0.01)
        assert not any(task.done() for task in tasks)
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


def test_large_bodies_and_errors_are_the_same_on_uvloop(web):
    large = bytes(range(256)) * 20_000
    site = web.site({"/": text(large), "/drop": Reply(reset=True)})

    async def visit():
        async with client() as http:
            urls = [site.url(), site.url(), site.url("/drop"), web.dead_site().url()]
            return [await http.send(request(url, max_bytes=len(large))) for url in urls]

    outcomes = [(exchange.fault, body) for exchange, body in uvloop.run(visit())]
    assert outcomes == [(None, large), (None, large), ("connection_lost", b""), ("connect_error", b"")]
    assert site.connections == 1
