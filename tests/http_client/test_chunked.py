import itertools

import pytest

from crawlpipe.http_client.chunked import MAX_LINE_BYTES, ChunkedDecoder
from tests.support.fetching import client, fetch, request
from tests.support.web import Reply, text

HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
CONTENT = b"he\r\n0\n\n\rllo, world"  # Its first chunk ends in a CR, which is content.
LINES = [b'8;a="b;c"', CONTENT[:8], b"00A ", CONTENT[8:], b"0;last", b"Trailer: 1", b" folded", b""]
BARE = b"\n".join([*LINES, b""])
BODIES = {
    "CRLF": b"\r\n".join([*LINES, b""]),
    "LF": BARE,
    "both": b"".join(line + end for line, end in zip(LINES, itertools.cycle([b"\r\n", b"\n", b"\n"]))),
}
FLAWS = {
    "more data than its size": b"2\nokay\n0\n\n",
    "less data than its size": b"4\nok\n0\n\n",
    "no line end after the data": b"2\nok0\n\n",
    "a bare CR": b"2\rok\r0\r\r\n",
    "no size": b"2\nok\n\n0\n\n",
    "a size that Python would read": b"0x2\nok\n0\n\n",
    "a signed size": b"2\nok\n-0\n\n",
    "chunks after the last": b"2\nok\n0\n4\nmore\n0\n\n",
    "an endless line": b"2;" + b"x" * MAX_LINE_BYTES,
}


@pytest.mark.parametrize("ends", BODIES)
def test_a_body_is_the_same_wherever_it_is_split(ends):
    body = BODIES[ends]
    for first, second in itertools.combinations_with_replacement(range(len(body) + 1), 2):
        chunks = ChunkedDecoder()
        content = b"".join(map(chunks.feed, (body[:first], body[first:second], body[second:])))
        assert (content, chunks.ended, chunks.broken, chunks.stray) == (CONTENT, True, False, False), (first, second)


@pytest.mark.parametrize("ends", BODIES)
async def test_a_body_that_is_cut_at_any_byte_is_incomplete(web, ends):
    site, body = web.site(), BODIES[ends]
    async with client() as http:
        for size in range(len(body) + 1):
            site.fallback = Reply(HEAD + body[:size], close=True)
            exchange, content = await http.send(request(site.url()))
            assert exchange.fault == ("incomplete_body" if size < len(body) else None), size
            assert CONTENT.startswith(content)
    assert content == CONTENT


@pytest.mark.parametrize("flaw", FLAWS)
async def test_a_flaw_ends_the_body_at_once_as_incomplete(web, flaw):
    exchange, _ = await fetch(web.site({"/": HEAD + FLAWS[flaw]}).url())
    assert (exchange.fault, exchange.status) == ("incomplete_body", 200)


@pytest.mark.parametrize(
    ("first", "connections"),
    [(Reply(HEAD, then=tuple(bytes([byte]) for byte in BARE), every=0.001), 1), (HEAD + BARE + text("stray"), 2)],
    ids=["a byte at a time", "bytes after the end"],
)
async def test_bare_line_feeds_keep_one_response_apart_from_the_next(web, first, connections):
    site = web.site({"/": [first, text("two")]})
    async with client() as http:
        bodies = [(await http.send(request(site.url())))[1] for _ in range(2)]
    assert (bodies, site.connections) == ([CONTENT, b"two"], connections)


@pytest.mark.parametrize(("limit", "truncated"), [(len(CONTENT), False), (len(CONTENT) - 1, True)])
async def test_the_size_limit_counts_only_content(web, limit, truncated):
    exchange, content = await fetch(web.site({"/": HEAD + BARE}).url(), max_bytes=limit)
    assert (exchange.fault, exchange.truncated, content) == (None, truncated, CONTENT[:limit])


@pytest.mark.parametrize(("body", "fault"), [(BARE, None), (BARE[:-1], "incomplete_body")])
async def test_chunking_counts_when_it_is_not_the_last_coding(web, body, fault):
    reply = Reply(HEAD.replace(b"chunked", b"Chunked, identity") + body, close=True)
    exchange, content = await fetch(web.site({"/": reply}).url())
    assert (exchange.fault, content) == (fault, CONTENT)
