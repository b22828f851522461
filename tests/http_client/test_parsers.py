"""aiohttp has a parser in C, and one in Python for the platforms that lack it. They fail in different ways."""

import asyncio
import random

import pytest
from aiohttp import client_proto, http_parser

from tests.http_client.test_client import BROKEN_BODIES, CHUNKED, OK
from tests.http_client.test_connection import READABLE, UNREADABLE
from tests.support.fetching import client, fetch, request
from tests.support.web import Reply, Web

BAD_CHUNKS = [
    b"zz\r\n",
    b"-1\r\n",
    b"2\r\nokay\r\n",
    b"2;a\nb\r\nok\r\n",
    b"f" * 300_000 + b"\r\n",
    b"0\r\n\0: \0\r\n\r\n",
]
NOISE = [b"\r", b"\n", b"\r\n", b"\0", b"\xff", b" ", b":", b";", b"-", b"9" * 5000, b"\xd9\xa3", b"HTTP/1.1 101 "]


@pytest.fixture(autouse=True, params=["HttpResponseParser", "HttpResponseParserPy"])
def parser(request, monkeypatch):
    monkeypatch.setattr(client_proto, "HttpResponseParser", getattr(http_parser, request.param))


@pytest.fixture
def web():
    with Web() as running:
        yield running


async def test_each_parser_reads_and_refuses_the_same_responses(web):
    for flaw in READABLE.keys() - {"many headers"}:  # The one in Python counts the head's first and last lines too.
        assert (await fetch(web.site({"/": READABLE[flaw]}).url()))[1] == b"hello", flaw
    for flaw, reply in UNREADABLE.items():
        assert (await fetch(web.site({"/": reply}).url()))[0].fault == "bad_response", flaw


async def test_a_broken_body_is_a_fault_and_no_exception(web):
    late = [Reply(OK + CHUNKED, then=(chunks,), close=True) for chunks in BAD_CHUNKS]
    for number, reply in enumerate([*BROKEN_BODIES, *late]):
        exchange, _ = await fetch(web.site({"/": reply}).url())
        assert (exchange.fault, exchange.status) == ("incomplete_body", 200), number


async def test_nothing_that_a_server_sends_raises_or_hangs(web):
    noise, site, errors = random.Random(1), web.site(), []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
    samples = [reply for reply in READABLE.values() if isinstance(reply, bytes) and len(reply) < 1000]
    async with client() as http:
        for _ in range(400):
            data = noise.choice(samples)
            at, cut = noise.randrange(len(data)), noise.randrange(len(data))
            data = data[:at] + noise.choice(NOISE) + data[at + noise.randrange(2) :]
            site.fallback = Reply(data[:cut], then=(data[cut:],), every=0.001, close=True)
            exchange, _ = await http.send(request(site.url()))
            assert exchange.fault != "timeout" and (exchange.fault or exchange.status), data
    assert errors == []
