"""Parses and binds the server's address, and checks the `Host` header against DNS rebinding."""

import ipaddress
import re
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from crawlpipe.model.errors import CrawlpipeError

LOOPBACK = "127.0.0.1"

_HOST = r"[A-Za-z0-9_.-]{1,253}|\[[0-9A-Fa-f:.]{2,45}\]"
_ADDRESS = re.compile(rf"(?:(?:http://)?({_HOST})?:)?([0-9]{{1,5}})/?")
_HOST_HEADER = re.compile(rf"({_HOST})(?::[0-9]{{0,5}})?")


class ListenAddress(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


class Listener(NamedTuple):
    socket: socket.socket
    address: ListenAddress  # As it was given, with the port that it got.


def parse_address(text: str) -> ListenAddress:
    """Parses PORT or HOST:PORT, or raises ValueError. A port alone is on loopback, and port 0 is any free one."""
    match = _ADDRESS.fullmatch(text.strip())
    if not match or int(match[2]) >= 2**16:
        raise ValueError(f"{text!r} is not PORT or HOST:PORT")
    return ListenAddress((match[1] or LOOPBACK).strip("[]").lower(), int(match[2]))


@contextmanager
def listen(address: ListenAddress) -> Iterator[Listener]:
    try:
        bound = socket.create_server(address, family=socket.AF_INET6 if ":" in address.host else socket.AF_INET)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise CrawlpipeError(f"The status page cannot listen on {address}: {cause}.") from None
    with bound:
        yield Listener(bound, ListenAddress(address.host, bound.getsockname()[1]))


def is_allowed_host(header: str, address: ListenAddress) -> bool:
    """Whether a `Host` header is one that no other site's page can send, by pointing its own name at this server.

    Any IP address and any port will do, since a published container port changes both.
    """
    match = _HOST_HEADER.fullmatch(header)
    name = match[1].strip("[]").lower().removesuffix(".") if match else ""
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name in ("localhost", address.host) or name.endswith(".localhost")
    return True
