"""Reserves loopback ports, so that no other local broker picks one before this one listens on it."""

import random
import socket
from contextlib import suppress

from crawlpipe.model.errors import CrawlpipeError

LOOPBACK = "127.0.0.1"
MAX_PORT_TRIES = 200

# Below the ports that Linux and macOS give to outgoing connections, any of which could take the one chosen.
_SPARE_PORTS = range(20000, 32000)


class ReservedPort:
    """A free TCP port. Java takes seconds to listen on it, so the UDP port of that number is held as a token."""

    def __init__(self, number: int) -> None:
        self.number = number
        self._token = socket.socket(type=socket.SOCK_DGRAM)
        try:
            self._token.bind((LOOPBACK, number))
            socket.create_server((LOOPBACK, number)).close()
        except OSError:
            self.release()
            raise

    def release(self) -> None:
        self._token.close()


def reserve_port(number: int) -> ReservedPort:
    try:
        return ReservedPort(number)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0].lower()
        raise CrawlpipeError(f"The local broker cannot have port {number} ({cause}): choose another.") from error


def reserve_any_port(*preferred: int) -> ReservedPort:
    for number in (*preferred, *random.SystemRandom().sample(_SPARE_PORTS, MAX_PORT_TRIES)):
        with suppress(OSError):
            return ReservedPort(number)
    raise CrawlpipeError(f"The local broker found no free port on {LOOPBACK}.")
