"""Collects one exchange as it happens, so that an error keeps all that came before it."""

import asyncio
import time

from aiohttp.http import RawResponseMessage

from crawlpipe.http_client.body_buffer import BodyBuffer
from crawlpipe.http_client.body_choice import BodyChoice
from crawlpipe.http_client.connection import Connection
from crawlpipe.http_client.errors import FetchError
from crawlpipe.model.exchanges import REDIRECT_STATUSES, Exchange, Headers, HttpRequest
from crawlpipe.parsing.body.content_encoding import BadEncoding, decode_body
from crawlpipe.parsing.body.sniffing import MAX_SNIFFED_BYTES

MAX_REDIRECT_BODY_BYTES = 64 * 1024
MAX_REDIRECT_BODY_SECONDS = 0.25


class ExchangeBuilder:
    """A connection's `Receiver`. Call `receive` if there is a connection, then `end`, and then `build`."""

    def __init__(self, request: HttpRequest, body: BodyBuffer) -> None:
        self.request, self._body = request, body
        self.deadline = asyncio.get_running_loop().time() + request.timeout
        self.request_headers: Headers = ()
        self._started = time.monotonic()
        self._began = self._ended = 0.0
        self._address: str | None = None
        self._message: RawResponseMessage | None = None
        self._error: FetchError | None = None
        self._limit = 0  # Of the body's bytes.
        self._codings: list[str] = []  # Transfer codings that are still to be decoded.
        self._choice: BodyChoice | None = None
        self._wanted = self._truncated = self._unread = False

    @property
    def status(self) -> int | None:
        return self._message.code if self._message else None

    @property
    def most_bytes(self) -> int:
        """How large the body can be that `build` returns."""
        return self._limit if self._codings else self._body.size

    def head_received(self, message: RawResponseMessage) -> None:
        self._choice = BodyChoice(self.request, message)
        self._wanted = self._choice.wanted
        self._limit = self.request.max_bytes if self._wanted else 0
        if message.code in REDIRECT_STATUSES:
            self._limit = min(self._limit, MAX_REDIRECT_BODY_BYTES)

    def body_received(self, data: bytes) -> bool:
        if self._choice and self._choice.ends_with(data):  # Its start is kept, so that `classify` can tell the same.
            self._limit = min(self._limit, MAX_SNIFFED_BYTES)
        room = self._limit - self._body.size
        self._body.append(data[:room])
        self._truncated = len(data) > room
        return not self._truncated

    async def receive(self, connection: Connection) -> FetchError | None:
        self._address = connection.address
        try:
            async with asyncio.timeout_at(self.deadline) as timer:
                self._message = await connection.wait_for_head()
                return await self._receive_body(self._message, connection, timer)
        except FetchError as error:
            self.discard_response()
            return error
        except TimeoutError:
            connection.abort()
            if not self._message:
                self.discard_response()
            return self._body_error(self.timeout_error("The body did not end" if self._message else "No response came"))

    def discard_response(self) -> None:
        self._message, self._codings, self._truncated, self._unread = None, [], False, False
        self._body.close()

    def timeout_error(self, what: str) -> FetchError:
        return FetchError("timeout", f"{what} within {self.request.timeout:g} s.")

    def end(self, error: FetchError | None) -> None:
        """Notes the outcome and the time. The wall clock is read only now, since it may have stepped meanwhile."""
        elapsed = time.monotonic() - self._started
        self._error, self._ended = error, time.time()
        self._began = self._ended - elapsed

    def build(self) -> tuple[Exchange, bytes]:
        body = self._decode_transfer_codings(self._body.read())
        message, error = self._message, self._error
        raw_headers = message.raw_headers if message else ()
        exchange = Exchange(
            url=self.request.url,
            began=self._began,
            ended=self._ended,
            request_headers=self.request_headers,
            address=self._address,
            version=f"{message.version.major}.{message.version.minor}" if message else "1.1",
            status=self.status,
            phrase=message.reason.encode(errors="surrogateescape").decode("latin-1") if message else "",
            headers=[(name.decode("latin-1"), value.decode("latin-1")) for name, value in raw_headers],
            truncated=self._truncated,
            unread=self._unread,
            fault=error.reason if error else None,
            detail=error.detail if error else None,
        )
        return exchange, body

    async def _receive_body(
        self, message: RawResponseMessage, connection: Connection, timer: asyncio.Timeout
    ) -> FetchError | None:
        if not self._wanted:
            self._unread, self._truncated = self._truncated or not connection.body_is_whole, False
            return None
        if message.code in REDIRECT_STATUSES:
            timer.reschedule(min(self.deadline, asyncio.get_running_loop().time() + MAX_REDIRECT_BODY_SECONDS))
        if not await connection.wait_for_body():
            return self._body_error(FetchError("incomplete_body", "The body broke off before its end."))
        codings = message.headers.getall("Transfer-Encoding", [])
        self._codings = [] if codings == ["chunked"] else codings
        return None

    def _decode_transfer_codings(self, body: bytes) -> bytes:
        """Decodes the likes of `gzip, chunked`, which belong to the connection, not the content (RFC 9112, 6.1)."""
        if self._codings:
            try:
                body, limited = decode_body(body, self._codings, self._limit, self._truncated)
                self._truncated |= limited
            except BadEncoding as error:
                self._error = self._body_error(FetchError("bad_encoding", str(error)))
        return body

    def _body_error(self, error: FetchError) -> FetchError | None:
        """Returns the error, or None for a redirect, whose head says all that matters."""
        if self.status in REDIRECT_STATUSES:
            self._truncated = True
            return None
        return error
