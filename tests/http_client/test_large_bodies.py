import asyncio
import contextlib
import random
import time

import pytest

from crawlpipe.http_client.body_buffer import BodyBuffer
from crawlpipe.http_client.tls_reads import MAX_READ_BYTES
from crawlpipe.model.worker_settings import Secret
from tests.support.fetching import LOOPS, client, fetch, request, tunnel_to
from tests.support.web import FRAMINGS, Reply, Web, ca_file, framed

BODY = random.Random(1).randbytes(2_000_000)


@pytest.fixture
def web():
    with Web() as running:
        yield running


async def beside_a_busy_loop(work):
    """Makes the reader slow, so that a body's end and the close after it arrive together."""
    task = asyncio.ensure_future(work)
    while not task.done():
        time.sleep(0.005)
        await asyncio.sleep(0)
    return task.result()


@LOOPS
@pytest.mark.parametrize("framing", FRAMINGS)
@pytest.mark.parametrize("notify", [True, False], ids=["close_notify", "bare close"])
@pytest.mark.parametrize("route", ["direct", "tunnel", "TLS tunnel"])
def test_an_https_body_is_whole_when_the_server_closes_after_it(web, tmp_path, run, framing, notify, route):
    site = web.secure_site({"/": framed(BODY, framing, notify=notify)})

    async def visit():
        async with (
            contextlib.nullcontext()
            if route == "direct"
            else tunnel_to(site, [], secure=route == "TLS tunnel") as proxy,
            client(ca_file=ca_file(tmp_path), proxy=proxy and Secret(proxy)) as http,
        ):
            gets = [http.send(request(site.url(), max_bytes=len(BODY))) for _ in range(3)]
            return [await gets[0], *await beside_a_busy_loop(asyncio.gather(*gets[1:]))]

    outcomes = [(exchange.fault, exchange.truncated, len(body), body == BODY) for exchange, body in run(visit())]
    assert outcomes == [(None, False, len(BODY), True)] * 3


@LOOPS
def test_a_body_of_very_many_chunks_is_whole(web, tmp_path, run):
    site = web.secure_site({"/": framed(BODY[:100_000], "chunked", chunk=1)})
    exchange, body = run(beside_a_busy_loop(fetch(site.url(), {"ca_file": ca_file(tmp_path)})))
    assert (exchange.fault, body == BODY[:100_000]) == (None, True)


@LOOPS
@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
@pytest.mark.parametrize("pieces", [(), (b"more",)], ids=["with the head", "later"])
def test_a_reset_that_arrives_with_the_last_bytes_is_not_the_end_of_a_body(web, tmp_path, run, secure, pieces):
    reply = Reply(b"HTTP/1.1 200 OK\r\n\r\nsome", then=pieces, reset=True)
    site = (web.secure_site if secure else web.site)({"/": reply})
    exchange, _ = run(beside_a_busy_loop(fetch(site.url(), {"ca_file": ca_file(tmp_path)})))
    assert exchange.fault == "incomplete_body"


@LOOPS
def test_a_reset_after_close_notify_takes_nothing_from_a_body(web, tmp_path, run):
    site = web.secure_site({"/": framed(b"whole", "closed", reset=True)})
    exchange, body = run(beside_a_busy_loop(fetch(site.url(), {"ca_file": ca_file(tmp_path)})))
    assert (exchange.fault, body) == (None, b"whole")


@LOOPS
def test_tls_is_read_in_small_parts(web, tmp_path, run, monkeypatch):
    sizes, append = [], BodyBuffer.append
    monkeypatch.setattr(BodyBuffer, "append", lambda self, data: (sizes.append(len(data)), append(self, data)))
    site = web.secure_site({"/": framed(BODY, "sized")})
    run(beside_a_busy_loop(fetch(site.url(), {"ca_file": ca_file(tmp_path)}, max_bytes=len(BODY))))
    assert sum(sizes) == len(BODY) and max(sizes) <= MAX_READ_BYTES + 16_384  # With the rest of a TLS record.
