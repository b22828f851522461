"""Exactly one GET for each call: no redirect, no retry, no cookie jar, no content coding undone."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

from aiohttp import ClientError, StreamReader
from aiohttp.http import RawResponseMessage

from crawlpipe.http_client.connection import Connection
from crawlpipe.http_client.connection_pool import ConnectionPool
from crawlpipe.http_client.connector import Connector
from crawlpipe.http_client.credentials import secret_headers
from crawlpipe.http_client.errors import FetchError
from crawlpipe.http_client.message_heads import public_headers, request_head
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


class HttpClient:
    def __init__(self, network: NetworkSettings, credentials: Mapping[str, Credentials]) -> None:
        self._dialer = Connector(network)
        self._secrets = {origin: secret_headers(origin, given) for origin, given in credentials.items()}
        self._pool = ConnectionPool()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._pool.close()
        await self._dialer.close()

    async def get(self, request: HttpRequest, on_sent: Callable[[], None] | None = None) -> tuple[Exchange, bytes]:
        """What came of one request, and its body as received. Whatever goes wrong is in `Exchange.fault`.

        `on_sent` runs just before the request is written. If it raises, nothing is written and the caller gets that.
        """
        trip = _Trip(request, time.time(), asyncio.get_running_loop().time() + request.timeout)
        try:
            origin, target = split_url(request.url)
            connection = await self._connection_to(origin, trip)
        except FetchError as fault:
            return trip.ended(fault)
        try:
            head = self._head(origin, target, trip)
            if on_sent:
                on_sent()
            connection.send(head)
            fault_or_none = await trip.receive(connection)
        except BaseException:
            connection.abort()
            raise
        self._pool.give(origin.text, connection)
        return trip.ended(fault_or_none)

    async def _connection_to(self, origin: Origin, trip: "_Trip") -> Connection:
        if (idle := self._pool.take(origin.text)) is not None:
            return idle
        try:
            async with asyncio.timeout_at(trip.deadline):
                return await self._dialer.open(origin)
        except TimeoutError:
            raise trip.late(f"No connection to {origin.endpoint} was made") from None

    def _head(self, origin: Origin, target: str, trip: "_Trip") -> bytes:
        secret = self._secrets.get(origin.text, ())
        if (proxy := self._dialer.proxy) and not origin.secure:
            target, secret = origin.text + target, [*secret, *proxy.headers]
        trip.request_headers = public_headers(origin, trip.request.headers, secret)
        return request_head("GET", target, trip.request_headers, secret)


@dataclass(slots=True)
class _Trip:
    """What is known of an exchange so far, so that a fault keeps all that came before it."""

    request: HttpRequest
    began: float
    deadline: float  # On the event loop's clock.
    request_headers: Headers = ()
    address: str | None = None
    message: RawResponseMessage | None = None
    pieces: list[bytes] = field(default_factory=list)
    truncated: bool = False
    unread: bool = False

    async def receive(self, connection: Connection) -> FetchError | None:
        self.address = connection.address
        try:
            async with asyncio.timeout_at(self.deadline) as timer:
                self.message, body = await connection.response()
                await self._read_body(self.message, body, timer)
        except FetchError as fault:
            return fault
        except TimeoutError:
            connection.abort()
            return self._broken(self.late("The body did not end" if self.message else "No response came"))
        except ClientError:
            connection.abort()
            return self._broken(FetchError("incomplete_body", "The body broke off before its end."))
        return self._undo_transfer_codings(self.message.headers.getall("Transfer-Encoding", []))

    def late(self, what: str) -> FetchError:
        return FetchError("timeout", f"{what} within {self.request.timeout:g} s.")

    def ended(self, fault: FetchError | None) -> tuple[Exchange, bytes]:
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
            fault=fault.reason if fault else None,
            detail=fault.detail if fault else None,
        )
        return exchange, b"".join(self.pieces)

    async def _read_body(self, message: RawResponseMessage, body: StreamReader, timer: asyncio.Timeout) -> None:
        room = self.request.max_bytes
        if not _is_wanted(self.request.body, message):
            self.unread = not body.at_eof()
            return
        if message.code in REDIRECT_STATUSES:
            room = min(room, MAX_REDIRECT_BODY_BYTES)
            timer.reschedule(min(self.deadline, asyncio.get_running_loop().time() + MAX_REDIRECT_BODY_SECONDS))
        while not body.at_eof() and not self.truncated:
            piece = await body.readany()
            self.pieces.append(piece[:room])
            self.truncated = len(piece) > room
            room -= len(piece)

    def _undo_transfer_codings(self, codings: list[str]) -> FetchError | None:
        """`gzip, chunked` describes the connection, not the content (RFC 9112, section 6.1), so it ends here."""
        if codings and codings != ["chunked"]:
            try:
                body, limited = decode_body(b"".join(self.pieces), codings, self.request.max_bytes, self.truncated)
            except BadEncoding as error:
                return self._broken(FetchError("bad_encoding", str(error)))
            self.pieces, self.truncated = [body], self.truncated or limited
        return None

    def _broken(self, fault: FetchError) -> FetchError | None:
        """A redirect says all that matters in its head."""
        if self.message and self.message.code in REDIRECT_STATUSES:
            self.truncated = True
            return None
        return fault


def _is_wanted(bodies: str, message: RawResponseMessage) -> bool:
    if bodies != "html":
        return bodies == "all"
    return any(_MAY_HOLD_LINKS.match(label) for label in message.headers.getall("Content-Type", [""]))
