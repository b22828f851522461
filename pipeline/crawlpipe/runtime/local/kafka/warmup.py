"""Makes a new broker create its two internal topics early."""

import socket
import struct
from contextlib import suppress

from crawlpipe.runtime.local.ports import LOOPBACK

_FIND_COORDINATOR, _VERSION = 10, 1
_GROUP, _TRANSACTION = 0, 1


def request_coordinators(port: int) -> None:
    """Sends a FindCoordinator request for a group and for a transaction, without reading the answers.

    Kafka creates a coordinator's topic at the first such request, and tells the client to retry. Asking here puts
    those topics ahead of the crawl's own, and saves its clients the wait.
    """
    for kind in (_GROUP, _TRANSACTION):
        # Header: API key, version, correlation id, no client id. Body: a key of one byte, and its kind.
        request = struct.pack(">hhihh1sb", _FIND_COORDINATOR, _VERSION, 0, -1, 1, b"-", kind)
        with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1) as connection:
            connection.sendall(struct.pack(">i", len(request)) + request)
