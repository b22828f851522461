"""The read-only HTTP server. What it shows comes from a `Source`."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import Protocol

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from aiokafka.errors import KafkaError

from crawlpipe.model.display_text import escape_controls
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.messages import printable
from crawlpipe.monitoring.dashboard.addresses import ListenAddress, Listener, is_own_name

MAX_ANSWER_SECONDS = 5.0
MAX_EXPLAIN_SECONDS = 120.0
MAX_EXPLAINS = 2  # At once. Each reads a partition's history, perhaps beside a worker.

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_PROBES = ("/metrics", "/healthz")  # Asked for by a service's name, and they hold no crawled text.
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Server": "crawlpipe",
}


class Source(Protocol):
    async def state(self) -> object:
        """All that the page shows."""

    async def explain(self, url: str, name: str | None) -> object: ...

    async def metrics(self) -> bytes: ...

    async def faults(self) -> list[str]: ...


@asynccontextmanager
async def serving(listener: Listener, source: Source) -> AsyncIterator[None]:
    app, answers = web.Application(middlewares=[_guard(listener.address)]), _Answers(source)
    app.on_response_prepare.append(_add_headers)
    routes = {"/state": answers.state, "/explain": answers.explain, "/metrics": answers.metrics}
    for path, handler in {**routes, "/healthz": answers.health, **_static()}.items():
        app.router.add_get(path, handler)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True)
    await runner.setup()
    try:
        await web.SockSite(runner, listener.socket.dup()).start()
        yield
    finally:
        await runner.cleanup()


class _Answers:
    def __init__(self, source: Source) -> None:
        self._source, self._explaining = source, asyncio.Semaphore(MAX_EXPLAINS)

    async def state(self, _: web.Request) -> web.Response:
        return _json(await asyncio.wait_for(self._source.state(), MAX_ANSWER_SECONDS))

    async def metrics(self, _: web.Request) -> web.Response:
        body = await asyncio.wait_for(self._source.metrics(), MAX_ANSWER_SECONDS)
        return web.Response(body=body, headers={"Content-Type": _METRICS_TYPE})

    async def health(self, _: web.Request) -> web.Response:
        faults = await asyncio.wait_for(self._source.faults(), MAX_ANSWER_SECONDS)
        return _text(503, *faults) if faults else _text(200, "ok")

    async def explain(self, request: web.Request) -> web.Response:
        if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            return _text(403, "Only the status page may ask for this.")
        if self._explaining.locked():
            return _text(429, "Other URLs are being explained. Try again in a moment.")
        async with self._explaining:
            work = self._source.explain(request.query.get("url", ""), request.query.get("name") or None)
            return _json(await asyncio.wait_for(work, MAX_EXPLAIN_SECONDS))


def _guard(address: ListenAddress) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in _PROBES and not is_own_name(request.headers.get("Host", ""), address):
            return _text(403, "Ask for this page at localhost, an IP address, or the name that --http gives.")
        try:
            return await handler(request)
        except TimeoutError:
            return _text(503, "Kafka did not answer in time.")
        except KafkaError as error:
            return _text(503, f"Kafka refused or failed: {error}")
        except CrawlpipeError as error:
            return _text(400 if isinstance(error, UsageError) else 503, str(error))

    return guard


def _static() -> dict[str, Handler]:
    def sending(body: bytes, kind: str) -> Handler:
        async def send(_: web.Request) -> web.Response:
            return web.Response(body=body, content_type=kind, charset="utf-8")

        return send

    shipped = ((file, _TYPES.get(file.name.rpartition(".")[2])) for file in (files(__package__) / "static").iterdir())
    return {
        f"/{file.name}".removesuffix("index.html"): sending(file.read_bytes(), kind) for file, kind in shipped if kind
    }


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _json(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


def _text(status: int, *lines: str) -> web.Response:
    return web.Response(status=status, text="".join(f"{escape_controls(printable(line))}\n" for line in lines))
