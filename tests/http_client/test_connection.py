import asyncio
import gzip

import pytest

from crawlpipe.http_client import connection_pool
from crawlpipe.http_client.connection import MAX_HEAD_BYTES, MAX_HEADERS
from tests.support.fetching import client, fetch, request
from tests.support.web import Reply, Web, status, text

OK = b"HTTP/1.1 200 OK\r\n"
HELLO = b"Content-Length: 5\r\n\r\nhello"
CHUNKS = b"2;x=y\r\nhe\r\n3 \r\nllo\r\n0\r\nTrailer: 1\r\n\r\n"
ZIPPED = gzip.compress(b"hello")
ZIPPED_CHUNKS = b"%x\r\n%s\r\n0\r\n\r\n" % (len(ZIPPED), ZIPPED)

READABLE = {
    "chunks": OK + b"Transfer-Encoding: chunked\r\n\r\n" + CHUNKS,
    "ended by closing": Reply(b"HTTP/1.0 200 OK\r\n\r\nhello", close=True),
    "bare line feeds": b"HTTP/1.1 200 OK\nContent-Length: 5\n\nhello",
    "no phrase": b"HTTP/1.1 200\r\n" + HELLO,
    "a loose status line": b"http/1.1  200  OK\r\n" + HELLO,
    "blank lines first": b"\r\n\r\n" + OK + HELLO,
    "interim responses": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: <a>\r\n\r\n" + OK + HELLO,
    "a folded header": OK + b"A: b\r\n c\r\n" + HELLO,
    "a line without a colon": OK + b"PHP Warning oops\r\n" + HELLO,
    "odd header names": OK + b"X Y: 1\r\n\xe9: 2\r\n: 3\r\nZ : 4\r\n" + HELLO,
    "control bytes in a value": OK + b"A: b\0c\x01\rd\r\n" + HELLO,
    "the same length twice": OK + b"Content-Length: 5\r\n" + HELLO,
    "the same length in a list": OK + b"Content-Length: 5, 5\r\n\r\nhello",
    "a length that is no number": Reply(OK + b"Content-Length: -1\r\n\r\nhello", close=True),
    "a length and chunks": OK + b"Content-Length: 99\r\nTransfer-Encoding: chunked\r\n\r\n" + CHUNKS,
    "chunked twice": OK + b"Transfer-Encoding: chunked\r\n" * 2 + b"\r\n" + CHUNKS,
    "zipped chunks": OK + b"Transfer-Encoding: gzip, chunked\r\n\r\n" + ZIPPED_CHUNKS,
    "codings apart": OK + b"Transfer-Encoding: GZip\r\nTransfer-Encoding: Chunked\r\n\r\n" + ZIPPED_CHUNKS,
    "zipped chunks and a length": OK + b"Content-Length: 9\r\nTransfer-Encoding: gzip,chunked\r\n\r\n" + ZIPPED_CHUNKS,
    "zipped until the close": Reply(OK + b"Transfer-Encoding: gzip\r\n\r\n" + ZIPPED, close=True),
    "identity and chunks": OK + b"Transfer-Encoding: identity, chunked\r\n\r\n" + CHUNKS,
    "identity and a length": OK + b"Transfer-Encoding: identity\r\n" + HELLO,
    "bytes after the body": OK + HELLO + b"<!-- cached -->",
    "an offer to upgrade": OK + b"Upgrade: h2\r\nConnection: Upgrade\r\n" + HELLO,
    "a long header": OK + b"A: " + b"a" * 200_000 + b"\r\n" + HELLO,
    "many headers": OK + b"A: b\r\n" * (MAX_HEADERS - 1) + HELLO,
    "a byte at a time": Reply(then=tuple(bytes([byte]) for byte in OK + HELLO), every=0.001),
}
UNREADABLE = {
    "another protocol": b"SSH-2.0-OpenSSH\r\n",
    "no status": b"HTTP/1.1 OK\r\n\r\n",
    "a long status": b"HTTP/1.1 2000 OK\r\n\r\n",
    "lengths that disagree": OK + b"Content-Length: 4\r\n" + HELLO,
    "a switch of protocol": b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\nx",
    "too long a head": OK + b"A: " + b"a" * MAX_HEAD_BYTES + b"\r\n" + HELLO,
    "too many headers": OK + b"A: b\r\n" * (MAX_HEADERS + 1) + HELLO,
    "endless interim responses": Reply(drip=b"HTTP/1.1 100 Continue\r\n\r\n" * 1000, every=0),
}
REUSE = [
    (text("one"), {}, 1),
    (status(302, "Location: /", body="moved"), {}, 1),
    (text("one", "Connection: close"), {}, 2),
    (text("one") + text("stray"), {}, 2),
    (text("one") + b"HTTP/1.1 200 OK\r\nX: ", {}, 2),
    (OK + b"Transfer-Encoding: chunked\r\n\r\n" + CHUNKS, {}, 1),
    (OK + b"Transfer-Encoding: chunked\r\n\r\n" + CHUNKS + b"H", {}, 2),
    (Reply(OK + b"Content-Length: 900\r\n\r\nlong", drip=b""), {"max_bytes": 2}, 2),
    (Reply(OK + b"Content-Length: 900\r\n\r\n", drip=b""), {"body": "none"}, 2),
]


@pytest.fixture
def web():
    with Web() as running:
        yield running


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize("flaw", READABLE)
async def test_what_a_browser_reads_is_read(web, flaw):
    exchange, body = await fetch(web.site({"/": READABLE[flaw]}).url())
    assert (exchange.fault, exchange.status, body) == (None, 200, b"hello")


@pytest.mark.parametrize("flaw", UNREADABLE)
async def test_what_is_not_a_response_has_no_status(web, flaw):
    exchange, _ = await fetch(web.site({"/": UNREADABLE[flaw]}).url())
    assert (exchange.fault, exchange.status) == ("bad_response", None)


async def test_a_transfer_coding_keeps_to_the_size_limit_and_leaves_the_content_coding(web):
    head = OK + b"Content-Encoding: gzip\r\nTransfer-Encoding: gzip\r\n\r\n"
    site = web.site({"/": Reply(head + gzip.compress(ZIPPED + bytes(100_000)), close=True)})
    exchange, body = await fetch(site.url(), max_bytes=1000)
    assert (exchange.fault, exchange.truncated, body) == (None, True, ZIPPED.ljust(1000, b"\0"))


async def test_a_transfer_coding_that_cannot_be_decoded_is_an_error(web):
    exchange, _ = await fetch(web.site({"/": OK + b"Transfer-Encoding: gzip, chunked\r\n\r\n" + CHUNKS}).url())
    assert (exchange.fault, exchange.status) == ("bad_encoding", 200)


@pytest.mark.parametrize("code", [204, 304])
@pytest.mark.parametrize("framing", [b"", b"Content-Length: 50\r\n", b"Transfer-Encoding: chunked\r\n"])
async def test_a_status_that_has_no_body_waits_for_none(web, code, framing):
    exchange, body = await fetch(web.site({"/": b"HTTP/1.1 %d X\r\n%s\r\n" % (code, framing)}).url())
    assert (exchange.fault, exchange.status, body) == (None, code, b"")


@pytest.mark.parametrize("code", [400, 499, 600, 999])
async def test_any_status_that_a_server_sends_is_kept(web, code):
    exchange, _ = await fetch(web.site({"/": status(code)}).url())
    assert (exchange.fault, exchange.status) == (None, code)


@pytest.mark.parametrize(("first", "options", "connections"), REUSE)
async def test_a_connection_is_used_again_only_after_a_whole_response(web, first, options, connections):
    site = web.site({"/": [first, text("two")]})
    async with client() as http:
        await http.send(request(site.url(), **options))
        exchange, body = await http.send(request(site.url()))
    assert (body, exchange.address, site.connections) == (b"two", site.address, connections)


@pytest.mark.parametrize("first", [Reply(text("one"), then=(status(408),)), Reply(text("one"), close=True)])
async def test_what_happens_to_an_idle_connection_does_not_touch_the_next_request(web, first):
    site = web.site({"/": [first, text("two")]})
    async with client() as http:
        await http.send(request(site.url()))
        await until(lambda: not site.open_connections)
        await asyncio.sleep(0.05)
        _, body = await http.send(request(site.url()))
    assert body == b"two"


async def test_only_the_newest_idle_connections_stay_open(web, monkeypatch):
    monkeypatch.setattr(connection_pool, "MAX_IDLE_CONNECTIONS", 2)
    monkeypatch.setattr(connection_pool, "MAX_IDLE_SECONDS", 3600)
    sites = [web.site() for _ in range(5)]
    async with client() as http:
        for site in sites:
            await http.send(request(site.url()))
        await until(lambda: [site.open_connections for site in sites] == [0, 0, 0, 1, 1])
    await until(lambda: not any(site.open_connections for site in sites))


async def test_idle_connections_close_after_a_while(web, monkeypatch):
    monkeypatch.setattr(connection_pool, "MAX_IDLE_SECONDS", 0.05)
    sites = [web.site(), web.site()]
    async with client() as http:
        for site in sites:
            await http.send(request(site.url()))
            await asyncio.sleep(0.02)
        await until(lambda: not any(site.open_connections for site in sites))
