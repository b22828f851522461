"""Resolves hostnames asynchronously, through a bounded cache."""

import asyncio
import re
import socket
import time
from collections import OrderedDict
from collections.abc import Callable, Iterable
from ipaddress import ip_address
from typing import NamedTuple

import aiodns
from aiodns import error as ares

from crawlpipe.http_client.address_guard import IPAddress
from crawlpipe.http_client.errors import FetchError, FetchErrorReason
from crawlpipe.model.errors import UsageError

MAX_CACHED_NAMES = 20_000
MAX_ADDRESSES = 16  # Of one name.
MAX_TTL = 3600.0
MIN_TTL = 30.0
NEGATIVE_TTL = 60.0
QUERY_TIMEOUT = 2.0  # For the first of the tries; c-ares lengthens the others.
QUERY_TRIES = 3

_NO_SUCH_HOST = {ares.ARES_ENOTFOUND, ares.ARES_ENODATA, ares.ARES_ENONAME, ares.ARES_EBADNAME}
_WITH_PORT = re.compile(r"(?:\[(.+)\]|([^:]+)):([0-9]{1,5})")


class _CacheEntry(NamedTuple):
    expires: float
    addresses: tuple[IPAddress, ...] = ()
    error: tuple[FetchErrorReason, str] | None = None


class Resolver:
    """Reads the hosts file, then asks the system's name servers or those given. A temporary error is not cached."""

    def __init__(self, nameservers: Iterable[str], clock: Callable[[], float] = time.monotonic) -> None:
        self._nameservers = [_validate_nameserver(server) for server in nameservers]
        self._clock = clock
        self._cache: OrderedDict[str, _CacheEntry] = OrderedDict()
        self._lookups: dict[str, asyncio.Task[_CacheEntry]] = {}
        self._channel: aiodns.DNSResolver | None = None
        self._channel_queries = 0

    async def resolve(self, hostname: str) -> tuple[IPAddress, ...]:
        if literal := _parse_ip(hostname):
            return (literal,)
        entry = self._cache.get(hostname)
        if entry is None or entry.expires <= self._clock():
            if hostname not in self._lookups:
                self._lookups[hostname] = asyncio.create_task(self._look_up(hostname))
            # Requests share a look-up, so one that gives up must not cancel it.
            entry = await asyncio.shield(self._lookups[hostname])
        if entry.error:
            raise FetchError(*entry.error)
        return entry.addresses

    async def close(self) -> None:
        for lookup in self._lookups.values():
            lookup.cancel()
        await asyncio.gather(*self._lookups.values(), return_exceptions=True)
        if self._channel:
            await self._channel.close()
            self._channel = None

    async def _look_up(self, hostname: str) -> _CacheEntry:
        try:
            self._cache[hostname] = entry = await self._query(hostname)
        finally:
            del self._lookups[hostname]
        self._cache.move_to_end(hostname)
        if len(self._cache) > MAX_CACHED_NAMES:
            self._cache.popitem(last=False)
        return entry

    async def _query(self, hostname: str) -> _CacheEntry:
        try:
            channel = self._next_channel()  # Held, since a replaced channel closes as soon as it is freed.
            nodes = (await channel.getaddrinfo(hostname, type=socket.SOCK_STREAM)).nodes
        except ares.DNSError as error:
            code, cause = error.args[:2]
            if code not in _NO_SUCH_HOST:
                return _CacheEntry(0, error=("dns_error", f"The look-up of {hostname} failed: {cause}."))
            nodes = []
        if not nodes:
            detail = f"DNS has no address for {hostname}."
            return _CacheEntry(self._clock() + NEGATIVE_TTL, error=("no_such_host", detail))
        ttl = min(max(min(node.ttl for node in nodes), MIN_TTL), MAX_TTL)
        addresses = dict.fromkeys(ip_address(node.addr[0].decode()) for node in nodes)
        return _CacheEntry(self._clock() + ttl, tuple(addresses)[:MAX_ADDRESSES])

    def _next_channel(self) -> aiodns.DNSResolver:
        """Returns the c-ares channel, which is replaced now and then because its own cache has no size limit."""
        if self._channel is None or self._channel_queries >= MAX_CACHED_NAMES:
            self._channel = aiodns.DNSResolver(self._nameservers or None, timeout=QUERY_TIMEOUT, tries=QUERY_TRIES)
            self._channel_queries = 0
        self._channel_queries += 1
        return self._channel


def _parse_ip(text: str) -> IPAddress | None:
    try:
        return ip_address(text)
    except ValueError:
        return None


def _validate_nameserver(server: str) -> str:
    parts = _WITH_PORT.fullmatch(server)
    if _parse_ip(server) or (parts and _parse_ip(parts[1] or parts[2]) and 0 < int(parts[3]) < 2**16):
        return server
    raise UsageError(f"{server!r} in network.nameservers is not an IP address or an address:port.")
