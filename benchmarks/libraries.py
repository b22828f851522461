"""Compares our HTTP client with aiohttp's ClientSession, and our robots.txt matcher with Protego.

    python -m benchmarks.libraries VECTORS

The cases are those of the test suite, so this needs the `dev` extra as well. All servers are its own, on loopback.
"""

import argparse
import asyncio
import contextlib
import multiprocessing
import statistics
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import aiohttp
import uvloop
from yarl import URL

from benchmarks.robots_matchers import robots_cases, robots_times
from crawlpipe.model.exchanges import REDIRECT_STATUSES, Headers
from crawlpipe.parsing.body.content_encoding import decode_body
from tests.http_client.test_client import BROKEN_BODIES, BROKEN_REDIRECTS, DROPS, TARGETS
from tests.http_client.test_connection import MAX_HEAD_BYTES, MAX_HEADERS, READABLE, REUSE, UNREADABLE
from tests.support.fetching import client, request
from tests.support.web import Site, Web, html, text

TIMEOUT = 2.0
REQUESTS, CONNECTIONS, BODY_BYTES, ROUNDS = 2000, 8, 20_000, 5


class Response(NamedTuple):
    status: int | None
    body: bytes
    error: str | None


Get = Callable[..., Awaitable[Response]]


@contextlib.asynccontextmanager
async def ours() -> AsyncIterator[Get]:
    async def get(url: str, headers: Headers = ()) -> Response:
        exchange, body = await http.send(request(url, headers, TIMEOUT))
        return Response(exchange.status, body, exchange.fault)

    async with client() as http:
        yield get


@contextlib.asynccontextmanager
async def theirs() -> AsyncIterator[Get]:
    """ClientSession, as near to our client as its public API allows."""
    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(TIMEOUT),
        auto_decompress=False,
        middlewares=[_no_retry],
        max_line_size=MAX_HEAD_BYTES,
        max_field_size=MAX_HEAD_BYTES,
        max_headers=MAX_HEADERS,
    ) as session:
        yield partial(_session_get, session)


CLIENTS = {"crawlpipe": ours, "ClientSession": theirs}


async def _no_retry(sent: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    """No option turns the session's retry off, but it retries only on these two errors."""
    try:
        return await handler(sent)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientError from error


async def _session_get(session: aiohttp.ClientSession, url: str, headers: Headers = ()) -> Response:
    """Does what our client does above its connection: skips a redirect's body, and decodes transfer codings."""
    status = None
    as_text = [(name, value.encode("latin-1").decode(errors="surrogateescape")) for name, value in headers]
    try:
        async with session.get(URL(url, encoded=True), headers=as_text, allow_redirects=False) as response:
            if response.status < 200:
                return Response(None, b"", "bad_response")
            status, codings = response.status, response.headers.getall("Transfer-Encoding", [])
            body = b"" if status in REDIRECT_STATUSES else await response.read()
            return Response(status, decode_body(body, codings, BODY_BYTES, False)[0] if codings else body, None)
    except TimeoutError:
        return Response(status, b"", "timeout")
    except (aiohttp.ClientError, ValueError):
        return Response(status, b"", "incomplete_body" if status else "bad_response")


async def _reads_hello(get: Get, site: Site) -> bool:
    return await get(site.url()) == (200, b"hello", None)


async def _refuses(get: Get, site: Site) -> bool:
    return await get(site.url()) == (None, b"", "bad_response")


async def _keeps_the_head(get: Get, site: Site) -> bool:
    response = await get(site.url())
    return (response.status, response.error) == (200, "incomplete_body")


async def _reads_the_redirect(get: Get, site: Site) -> bool:
    response = await get(site.url())
    return (response.status, response.error) == (302, None)


async def _sends_once(get: Get, site: Site) -> bool:
    await get(site.url())
    return (await get(site.url())).error is not None and len(site.requests) == 2


async def _keeps_responses_apart(get: Get, site: Site) -> bool:
    return [(await get(site.url())).status, (await get(site.url())).body] in ([200, b"two"], [302, b"two"])


async def _sends_the_target(target: str, get: Get, site: Site) -> bool:
    await get(site.url(target))
    return site.paths == [target]


async def _sends_latin_1(get: Get, site: Site) -> bool:
    await get(site.url(), [("Cookie", "a=\xe9\xff")])
    return [visit.headers.get("cookie") for visit in site.requests] == ["a=\xe9\xff"]


# For each behaviour, its cases by name or number: what the server sends, and the check.
BEHAVIOURS = {
    "reads what a browser reads": {name: (reply, _reads_hello) for name, reply in READABLE.items()},
    "refuses what is no response": {name: (reply, _refuses) for name, reply in UNREADABLE.items()},
    "reports a broken body with its head": {n: (reply, _keeps_the_head) for n, reply in enumerate(BROKEN_BODIES, 1)},
    "reads a redirect with a broken body": {n: (one, _reads_the_redirect) for n, one in enumerate(BROKEN_REDIRECTS, 1)},
    "sends once when a connection drops": {
        n: ([text(""), one, text("")], _sends_once) for n, one in enumerate(DROPS, 1)
    },
    "keeps one response apart from the next": {
        n: ([first, text("two")], _keeps_responses_apart)
        for n, (first, options, _) in enumerate(REUSE, 1)
        if not options
    },
    "sends the target as written": {target: (text(""), partial(_sends_the_target, target)) for target in TARGETS},
    "sends header bytes that are not UTF-8": {"a Latin-1 cookie": (text(""), _sends_latin_1)},
}


def http_cases(_: Path) -> Iterator[str]:
    """HTTP cases passed."""

    async def passes(name: str, site: Site, check: Callable[[Get, Site], Awaitable[bool]]) -> bool:
        async with CLIENTS[name]() as get:
            return await check(get, site)

    with Web() as web:
        for title, cases in BEHAVIOURS.items():
            for name in CLIENTS:
                sites = {case: (web.site({"/": reply}), check) for case, (reply, check) in cases.items()}
                missed = [str(case) for case in cases if not uvloop.run(passes(name, *sites[case]))]
                score = f"{title}: {name} {len(cases) - len(missed)} of {len(cases)}"
                yield f"{score}, not {'; '.join(missed)}" if missed else score


def http_times(_: Path) -> Iterator[str]:
    """Microseconds of the client's CPU for each request, on kept-alive connections: median (least to most)."""
    with Web() as web, ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        url = web.site({"/": html(bytes(BODY_BYTES))}).url()
        rounds = [[process.submit(_cpu_per_request, name, url).result() for name in CLIENTS] for _ in range(ROUNDS)]
    for name, times in zip(CLIENTS, zip(*rounds, strict=True), strict=True):
        yield f"{name}: {statistics.median(times):.0f} ({min(times):.0f} to {max(times):.0f})"


def _cpu_per_request(name: str, url: str) -> float:
    async def repeat(get: Get) -> None:
        for _ in range(REQUESTS // CONNECTIONS):
            assert len((await get(url)).body) == BODY_BYTES

    async def measure() -> float:
        async with CLIENTS[name]() as get:
            began = time.process_time()
            await asyncio.gather(*(repeat(get) for _ in range(CONNECTIONS)))
            return (time.process_time() - began) / REQUESTS * 1e6

    return uvloop.run(measure())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.libraries", description=__doc__.splitlines()[0])
    parser.add_argument("vectors", type=Path, help="The folder that holds robotstxt-spec-test and crawler-commons.")
    vectors = parser.parse_args().vectors
    if not all((vectors / name).is_dir() for name in ("robotstxt-spec-test", "crawler-commons")):
        parser.error(f"{vectors} does not hold robotstxt-spec-test and crawler-commons")
    print(f"aiohttp {version('aiohttp')}, Protego {version('protego')}")
    for comparison in (http_cases, http_times, robots_cases, robots_times):
        print(f"\n{comparison.__doc__}", flush=True)
        for line in comparison(vectors):
            print(f"  {line}", flush=True)
