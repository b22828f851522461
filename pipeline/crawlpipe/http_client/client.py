"""Sends exactly one GET for each call: no redirect, no retry, no cookie jar, and no content coding is decoded."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field

from aiohttp import ClientError, StreamReader
from aiohttp.http import RawResponseMessage

from crawlpipe.http_client.connection import Connection
from crawlpipe.http_client.connection_pool import ConnectionPool
from crawlpipe.http_client.connector import Connector
from crawlpipe.http_client.credentials import secret_headers
from crawlpipe.http_client.errors import FetchError
from crawlpipe.http_client.message_heads import recorded_headers, request_head
from crawlpipe.http_client.origins import Origin, split_url
from crawlpipe.model.exchanges import REDIRECT_STATUSES, Exchange, Headers, HttpRequest
from crawlpipe.model.worker_settings import Credentials, NetworkSettings
from crawlpipe.parsing.body.content_encoding import BadEncoding, decode_body

MAX_REDIRECT_BODY_BYTES = 64 * 1024
MAX_REDIRECT_BODY_SECONDS = 0.25

_MAY_HOLD_LINKS = re.compile(
    r"(?:text/(?:html|css|xml)|application/(?:xml|[\w.-]+\+xml|unknown)|unknown/unknown|\*/\*|[^/;]*)\s*(?:[;,]|$)",
    re.IGNORECASE,
)


class HttpClient(AbstractAsyncContextManager["HttpClient"]):
    def __init__(self, network: NetworkSettings, credentials: Mapping[str, Credentials]) -> None:
        self._connector = Connector(network)
        self._secrets = {origin: secret_headers(origin, given) for origin, given in credentials.items()}
        self._pool = ConnectionPool()

    async def __aexit__(self, *_: object) -> None:
        self._pool.close()
        await self._connector.close()

    async def get(self, request: HttpRequest, on_sent: Callable[[], None] | None = None) -> tuple[Exchange, bytes]:
        """Sends one request, and returns the exchange and its body as received. Any error is in `Exchange.fault`.

        `on_sent` runs just before the request is written. If it raises, nothing is written and the error propagates.
        """
        builder = _ExchangeBuilder(request, time.time(), asyncio.get_running_loop().time() + request.timeout)
        try:
            origin, target = split_url(request.url)
            connection = await self._get_connection(origin, builder)
        except FetchError as error:
            return builder.build(error)
        try:
            head = self._request_head(origin, target, builder)
            if on_sent:
                on_sent()
            connection.send(head)
            failure = await builder.receive(connection)
        except BaseException:
            connection.abort()
            raise
        self._pool.release(origin.text, connection)
        return builder.build(failure)

    async def _get_connection(self, origin: Origin, builder: "_ExchangeBuilder") -> Connection:
        if (idle := self._pool.acquire(origin.text)) is not None:
            return idle
        try:
            async with asyncio.timeout_at(builder.deadline):
                return await self._connector.open(origin)
        except TimeoutError:
            raise builder.timeout_error(f"No connection to {origin.endpoint} was made") from None

    def _request_head(self, origin: Origin, target: str, builder: "_ExchangeBuilder") -> bytes:
        secret = self._secrets.get(origin.text, ())
        if (proxy := self._connector.proxy) and not origin.secure:
            target, secret = origin.text + target, [*secret, *proxy.headers]
        builder.request_headers = recorded_headers(origin, builder.request.headers, secret)
        return request_head("GET", target, builder.request_headers, secret)


@dataclass(slots=True)
class _ExchangeBuilder:
    """Reads a response and collects the exchange, so that an error keeps all that came before it."""

    request: HttpRequest
    began: float
    deadline: float  # On the event loop's clock.
    request_headers: Headers = ()
    address: str | None = None
    message: RawResponseMessage | None = None
    chunks: list[bytes] = field(default_factory=list)
    truncated: bool = False
    unread: bool = False

    async def receive(self, connection: Connection) -> FetchError | None:
        self.address = connection.address
        try:
            async with asyncio.timeout_at(self.deadline) as timer:
                self.message, body = await connection.read_response()
                await self._read_body(self.message, body, timer)
        except FetchError as error:
            return error
        except TimeoutError:
            connection.abort()
            return self._body_error(self.timeout_error("The body did not end" if self.message else "No response came"))
        except ClientError:
            connection.abort()
            return self._body_error(FetchError("incomplete_body", "The body broke off before its end."))
        return self._decode_transfer_codings(self.message.headers.getall("Transfer-Encoding", []))

    def timeout_error(self, what: str) -> FetchError:
        return FetchError("timeout", f"{what} within {self.request.timeout:g} s.")

    def build(self, error: FetchError | None) -> tuple[Exchange, bytes]:
        message = self.message
        raw_headers = message.raw_headers if message else ()
        exchange = Exchange(
            url=self.request.url,
            began=self.began,
            ended=time.time(),
            request_headers=self.request_headers,
            address=self.address,
            version=f"{message.version.major}.{message.version.minor}" if message else "1.1",
            status=message.code if message else None,
            phrase=message.reason.encode(errors="surrogateescape").decode("latin-1") if message else "",
            headers=[(name.decode("latin-1"), value.decode("latin-1")) for name, value in raw_headers],
            truncated=self.truncated,
            unread=self.unread,
            fault=error.reason if error else None,
            detail=error.detail if error else None,
        )
        return exchange, b"".join(self.chunks)

    async def _read_body(self, message: RawResponseMessage, body: StreamReader, timer: asyncio.Timeout) -> None:
        remaining = self.request.max_bytes
        if not _wants_body(self.request.body, message):
            self.unread = not body.at_eof()
            return
        if message.code in REDIRECT_STATUSES:
            remaining = min(remaining, MAX_REDIRECT_BODY_BYTES)
            timer.reschedule(min(self.deadline, asyncio.get_running_loop().time() + MAX_REDIRECT_BODY_SECONDS))
        while not body.at_eof() and not self.truncated:
            chunk = await body.readany()
            self.chunks.append(chunk[:remaining])
            self.truncated = len(chunk) > remaining
            remaining -= len(chunk)

    def _decode_transfer_codings(self, codings: list[str]) -> FetchError | None:
        """Decodes the likes of `gzip, chunked`, which belong to the connection, not the content (RFC 9112, 6.1)."""
        if codings and codings != ["chunked"]:
            try:
                body, limited = decode_body(b"".join(self.chunks), codings, self.request.max_bytes, self.truncated)
            except BadEncoding as error:
                return self._body_error(FetchError("bad_encoding", str(error)))
            self.chunks, self.truncated = [body], self.truncated or limited
        return None

    def _body_error(self, error: FetchError) -> FetchError | None:
        """Returns the error, or None for a redirect, whose head says all that matters."""
        if self.message and self.message.code in REDIRECT_STATUSES:
            self.truncated = True
            return None
        return error


def _wants_body(mode: str, message: RawResponseMessage) -> bool:
    if mode != "html":
        return mode == "all"
    return any(_MAY_HOLD_LINKS.match(content_type) for content_type in message.headers.getall("Content-Type", [""]))
