"""The read-only HTTP server for the status page, /metrics and /healthz."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import NoReturn

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler, Middleware
from aiokafka.errors import KafkaError

from crawlpipe.kafka.pipeline import Pipeline, open_pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.display_text import escape_controls
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.messages import clip_text
from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.monitoring.dashboard.addresses import ListenAddress, Listener, is_allowed_host
from crawlpipe.monitoring.dashboard.monitor import MAX_ANSWER_SECONDS, Monitor
from crawlpipe.monitoring.health import SupervisedWorkers

MAX_EXPLAIN_SECONDS = 120.0
MAX_EXPLAINS = 2  # At once. Each reads a partition's history, perhaps beside a worker.
MAX_LINE = 10 * MAX_URL_LENGTH  # Of a request. A character of a URL to explain takes up to nine, encoded.

_CONTENT_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_METRICS_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_PROBES = ("/metrics", "/healthz")  # Served under any host name, such as a service's: they hold no crawled text.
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


async def serve_monitoring(
    shared: Pipeline, listener: Listener, folder: Path, supervised: Callable[[], SupervisedWorkers]
) -> NoReturn:
    """Serves until it is cancelled. It reads Kafka on its own connections, so the agents do no work for it."""
    async with open_pipeline(shared.cluster, shared.layout) as pipeline, TaskGroup() as tasks:
        await pipeline.follow_tables(tasks)
        monitor = Monitor(pipeline, folder, supervised)
        tasks.spawn(monitor.sample_periodically())
        async with serve_http(listener, monitor):
            await tasks.watch(monitor.record_timeline())


@asynccontextmanager
async def serve_http(listener: Listener, monitor: Monitor) -> AsyncIterator[None]:
    app, handlers = web.Application(middlewares=[_middleware(listener.address)]), _Handlers(monitor)
    app.on_response_prepare.append(_add_headers)
    routes = {"/state": handlers.state, "/crawl": handlers.crawl, "/explain": handlers.explain}
    routes |= {"/metrics": handlers.metrics, "/healthz": handlers.health}
    for path, handler in (*routes.items(), *_static_handlers()):
        app.router.add_get(path, handler)
    runner = web.AppRunner(
        app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True, max_line_size=MAX_LINE
    )
    await runner.setup()
    try:
        await web.SockSite(runner, listener.socket.dup()).start()
        yield
    finally:
        await runner.cleanup()


class _Handlers:
    def __init__(self, monitor: Monitor) -> None:
        self._monitor, self._explaining = monitor, asyncio.Semaphore(MAX_EXPLAINS)

    async def state(self, _: web.Request) -> web.Response:
        return _json(await asyncio.wait_for(self._monitor.state(), MAX_ANSWER_SECONDS))

    async def crawl(self, request: web.Request) -> web.Response:
        work = self._monitor.crawl(request.query.get("name", ""), request.query.get("reason") or None)
        return _json(await asyncio.wait_for(work, MAX_ANSWER_SECONDS))

    async def metrics(self, _: web.Request) -> web.Response:
        body = await asyncio.wait_for(self._monitor.metrics(), MAX_ANSWER_SECONDS)
        return web.Response(body=body, headers={"Content-Type": _METRICS_TYPE})

    async def health(self, _: web.Request) -> web.Response:
        problems = await asyncio.wait_for(self._monitor.problems(), MAX_ANSWER_SECONDS)
        return _text(503, *problems) if problems else _text(200, "ok")

    async def explain(self, request: web.Request) -> web.Response:
        if request.headers.get("Sec-Fetch-Site", "none") not in ("same-origin", "none"):
            return _text(403, "Only the status page may ask for this.")
        if self._explaining.locked():
            return _text(429, "Other URLs are being explained. Try again in a moment.")
        async with self._explaining:
            work = self._monitor.explain(request.query.get("url", ""), request.query.get("name") or None)
            return _json(await asyncio.wait_for(work, MAX_EXPLAIN_SECONDS))


def _middleware(address: ListenAddress) -> Middleware:
    """Returns a middleware that refuses other sites' host names, and turns errors into plain text."""

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in _PROBES and not is_allowed_host(request.headers.get("Host", ""), address):
            return _text(403, "Ask for this page at localhost, an IP address, or the name that --http gives.")
        try:
            return await handler(request)
        except TimeoutError:
            return _text(503, "Kafka did not answer in time.")
        except KafkaError as error:
            return _text(503, f"Kafka refused or failed: {error}")
        except CrawlpipeError as error:
            return _text(400 if isinstance(error, UsageError) else 503, str(error))

    return middleware


def _static_handlers() -> Iterator[tuple[str, Handler]]:
    for file in (files(__package__) / "static").iterdir():
        if content_type := _CONTENT_TYPES.get(file.name.rpartition(".")[2]):
            yield f"/{file.name}".removesuffix("index.html"), partial(_send_static, file.read_bytes(), content_type)


async def _send_static(body: bytes, content_type: str, _: web.Request) -> web.Response:
    return web.Response(body=body, content_type=content_type, charset="utf-8")


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _json(value: object) -> web.Response:
    return web.Response(body=msgspec.json.encode(value), content_type="application/json")


def _text(status: int, *lines: str) -> web.Response:
    return web.Response(status=status, text="".join(f"{escape_controls(clip_text(line))}\n" for line in lines))
