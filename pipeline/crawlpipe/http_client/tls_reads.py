"""Limits how much a TLS connection reads from its socket at a time.

TLS keeps two buffers as large as its largest read. At the loop's own 256 KiB, 300 large responses took 190 MB in them.
"""

import asyncio
from typing import cast

MAX_READ_BYTES = 32 * 1024


def limit_reads(tcp: asyncio.BaseTransport) -> None:
    """Takes the transport beneath a TLS one, after the handshake.

    One that is itself TLS, to a proxy, is limited already. It must hand over all that it has, or a close would drop it.
    """
    if not tcp.is_closing() and tcp.get_extra_info("ssl_object") is None:
        tcp.set_protocol(_SmallReads(cast(asyncio.BufferedProtocol, tcp.get_protocol())))


class _SmallReads(asyncio.BufferedProtocol):
    """Passes everything on to the TLS protocol, but offers only the start of its buffer."""

    def __init__(self, tls: asyncio.BufferedProtocol) -> None:
        self._tls = tls

    def get_buffer(self, sizehint: int) -> memoryview:
        return memoryview(self._tls.get_buffer(MAX_READ_BYTES))[:MAX_READ_BYTES]

    def buffer_updated(self, nbytes: int) -> None:
        self._tls.buffer_updated(nbytes)

    def eof_received(self) -> bool | None:
        return self._tls.eof_received()

    def connection_lost(self, exc: Exception | None) -> None:
        self._tls.connection_lost(exc)

    def pause_writing(self) -> None:
        self._tls.pause_writing()

    def resume_writing(self) -> None:
        self._tls.resume_writing()
