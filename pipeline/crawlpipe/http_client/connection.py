"""One HTTP/1.1 connection, on aiohttp's protocol and parser.

aiohttp's session is left out. It follows redirects, sends a request again when a connection drops, and cannot send
header bytes that are not UTF-8; here one `send` is one request, exactly as given.
"""

import asyncio
import re

from aiohttp import ClientError, StreamReader
from aiohttp.client_proto import ResponseHandler
from aiohttp.http import HttpProcessingError, RawResponseMessage

from crawlpipe.http_client.errors import FetchError
from crawlpipe.http_client.message_heads import repair_head

MAX_HEAD_BYTES = 256 * 1024
MAX_HEADERS = 2000

_END_OF_HEAD = re.compile(rb"\n\r?\n")
_INTERIM = re.compile(rb"HTTP/1\.[01] 1(?!01)[0-9][0-9]")
_BEFORE_A_HEAD = b"\r\n \t\xef\xbb\xbf"  # Blank lines and a byte order mark.


class Connection(ResponseHandler):
    """Gives the parser a head and its body apart: given both at once, it loses the head when the body is broken."""

    def __init__(self, address: str | None) -> None:
        super().__init__(asyncio.get_running_loop())
        self.address = address
        self._asked = False
        self._head: bytearray | None = None  # What has come of the head, until it is whole.
        self._head_bytes = 0  # With those of interim responses.

    def send(self, request: bytes) -> None:
        self._asked, self._head, self._head_bytes = True, bytearray(), 0
        if self.transport is not None and not self.transport.is_closing():
            self.transport.write(request)

    async def response(self) -> tuple[RawResponseMessage, StreamReader]:
        try:
            message, body = await self.read()
        except (ClientError, OSError):
            raise FetchError("connection_lost", "The server closed the connection before it answered.") from None
        if message.code < 200:
            raise FetchError("bad_response", "The server answered with a status below 200, and no final one.")
        return message, body

    def rest(self) -> bool:
        """Ends an exchange, and says whether the connection can carry another."""
        self._asked = False
        return self.is_connected() and not self.should_close

    def data_received(self, data: bytes) -> None:
        if self._head is not None:
            self._gather_head(self._head, data)
        elif self._asked:
            self._parse_body(data)
        elif data:
            self.abort()  # What nobody asked for must not pass for the next response.

    def connection_lost(self, exc: BaseException | None) -> None:
        if exc is not None:
            self._break_body()  # A reset is not the clean close that ends a body of no stated length.
        super().connection_lost(exc)

    def _gather_head(self, head: bytearray, data: bytes) -> None:
        searched = max(len(head) - 2, 0)
        head += data if head else data.lstrip(_BEFORE_A_HEAD)
        while (end := _END_OF_HEAD.search(head, searched)) and _INTERIM.match(head):
            self._head_bytes += end.end()
            del head[: end.end()]
            searched = 0
        if not b"HTTP/".startswith(head[:5].upper()):
            self._refuse("The server's answer is not HTTP.")
        elif self._head_bytes + (end.end() if end else len(head)) > MAX_HEAD_BYTES:
            self._refuse(f"The response's headers take more than {MAX_HEAD_BYTES // 1024} KiB.")
        elif end:
            self._head = None
            self._parse(bytes(head[: end.end()]), bytes(head[end.end() :]))

    def _parse(self, head: bytes, rest: bytes) -> None:
        if not (self._parse_head(head) or self._parse_head(repair_head(head))):
            self._refuse(f"The response has a broken status line or length, or more than {MAX_HEADERS} headers.")
        elif rest:
            self._parse_body(rest)

    def _parse_head(self, head: bytes) -> bool:
        self.set_response_params(
            read_until_eof=True,
            auto_decompress=False,
            max_line_size=MAX_HEAD_BYTES,
            max_field_size=MAX_HEAD_BYTES,
            max_headers=MAX_HEADERS,
        )
        assert self._parser is not None
        try:
            messages, _, _ = self._parser.feed_data(head)
        except HttpProcessingError:
            return False
        for message, self._payload in messages:
            if message.should_close:
                self.force_close()
            self.feed_data((message, self._payload))
        return bool(messages)

    def _parse_body(self, data: bytes) -> None:
        """Bytes after a whole body cost the connection, and leave the body whole.

        The parser does not say where a body ended, so the last byte goes apart: after a whole body, it is stray.
        """
        if self._parser is None or self._payload is None:
            return
        try:
            if not self._payload.is_eof():
                self._parser.feed_data(data[:-1])
            if data and self._payload.is_eof():
                self.force_close()
            elif data:
                self._parser.feed_data(data[-1:])
        except HttpProcessingError:
            self._break_body()
            self.abort()

    def _break_body(self) -> None:
        if self._payload is not None and not self._payload.is_eof():
            self._payload.set_exception(ClientError())

    def _refuse(self, detail: str) -> None:
        self._asked, self._head = False, None
        self.set_exception(FetchError("bad_response", detail))
