"""Opens connections: DNS, the address guard, TCP, a proxy's tunnel and TLS."""

import asyncio
import contextlib
import socket
import ssl
from collections.abc import Sequence
from functools import cached_property

import aiohappyeyeballs
import certifi

from crawlpipe.http_client.address_guard import AddressGuard, IPAddress, refusal
from crawlpipe.http_client.connection import Connection
from crawlpipe.http_client.credentials import Proxy, parse_proxy
from crawlpipe.http_client.dns import Resolver
from crawlpipe.http_client.errors import FetchError, connect_error
from crawlpipe.http_client.message_heads import request_head
from crawlpipe.http_client.origins import Origin
from crawlpipe.model.errors import UsageError
from crawlpipe.model.worker_settings import NetworkSettings

NEXT_ADDRESS_AFTER = 0.25  # RFC 8305, section 5.
LOOKUP_BEHIND_A_PROXY = 2.0  # Seconds. Such a network may have no DNS at all.

_FAMILIES = {4: socket.AF_INET, 6: socket.AF_INET6}
_LEGACY_SERVER_CONNECT = 0x4  # Browsers talk to servers that lack RFC 5746. Python names this option from 3.12.


class Connector:
    """Connects only to the very addresses that the guard judged, so a second DNS answer cannot slip past it."""

    def __init__(self, network: NetworkSettings) -> None:
        self.proxy = parse_proxy(network.proxy) if network.proxy else None
        self._guard = AddressGuard(network.allow)
        self._resolver = Resolver(network.nameservers)
        self._own_trust = _context_trusting(network.ca_file)

    async def open(self, origin: Origin) -> Connection:
        if self.proxy:
            return await self._through(self.proxy, origin)
        addresses = await self._resolver.resolve(origin.hostname)
        admitted = [address for address in addresses if self._guard.admits(origin, address)]
        if not admitted:
            raise refusal(origin, addresses[0])
        return await self._connect(origin, admitted)

    async def close(self) -> None:
        await self._resolver.close()

    @cached_property
    def _tls(self) -> ssl.SSLContext:
        """Reading the public authorities is slow, so it waits for the first https URL."""
        self._own_trust.load_default_certs()
        self._own_trust.load_verify_locations(certifi.where())
        return self._own_trust

    async def _connect(self, origin: Origin, addresses: Sequence[IPAddress]) -> Connection:
        choices = [(_FAMILIES[one.version], socket.SOCK_STREAM, 0, "", (str(one), origin.port)) for one in addresses]
        try:
            with contextlib.ExitStack() as on_failure:
                link = await aiohappyeyeballs.start_connection(choices, happy_eyeballs_delay=NEXT_ADDRESS_AFTER)
                on_failure.callback(link.close)
                _, connection = await asyncio.get_running_loop().create_connection(
                    lambda: Connection(link.getpeername()[0]),
                    sock=link,
                    ssl=self._tls if origin.secure else None,
                    server_hostname=origin.hostname.rstrip(".") if origin.secure else None,
                )
                on_failure.pop_all()
        except (OSError, ValueError) as error:
            raise connect_error(error, origin.endpoint) from None
        return connection

    async def _through(self, proxy: Proxy, origin: Origin) -> Connection:
        await self._judge_for_proxy(origin)
        try:
            connection = await self._connect(proxy.origin, await self._resolver.resolve(proxy.origin.hostname))
        except FetchError as fault:
            raise FetchError("connect_error", f"The proxy cannot be reached. {fault.detail}") from None
        connection.address = None  # Only the proxy knows the server's.
        if not origin.secure:
            return connection
        try:
            await _ask_for_tunnel(connection, proxy, origin)
            return await self._secure(connection, origin)
        except BaseException:
            connection.abort()
            raise

    async def _judge_for_proxy(self, origin: Origin) -> None:
        """The proxy may pick any of a name's addresses, so all must pass. A name unknown here is left to it."""
        addresses: Sequence[IPAddress] = ()
        with contextlib.suppress(FetchError, TimeoutError):
            addresses = await asyncio.wait_for(self._resolver.resolve(origin.hostname), LOOKUP_BEHIND_A_PROXY)
        for address in addresses:
            if not self._guard.admits(origin, address):
                raise refusal(origin, address)

    async def _secure(self, tunnel: Connection, origin: Origin) -> Connection:
        if tunnel.transport is None or tunnel.transport.is_closing():
            raise FetchError("connect_error", f"The proxy closed its tunnel to {origin.endpoint}.")
        connection = Connection(None)
        try:
            transport = await asyncio.get_running_loop().start_tls(
                tunnel.transport, connection, self._tls, server_hostname=origin.hostname.rstrip(".")
            )
        except (OSError, ValueError) as error:
            raise connect_error(error, origin.endpoint) from None
        if transport is None:
            raise FetchError("connect_error", f"The proxy closed its tunnel to {origin.endpoint}.")
        connection.connection_made(transport)
        return connection


async def _ask_for_tunnel(connection: Connection, proxy: Proxy, origin: Origin) -> None:
    connection.send(request_head("CONNECT", origin.endpoint, [("Host", origin.endpoint)], proxy.headers))
    try:
        message, _ = await connection.response()
    except FetchError:
        raise FetchError(
            "connect_error", f"The proxy gave no usable answer when asked for {origin.endpoint}."
        ) from None
    if message.code >= 300:
        raise FetchError("connect_error", f"The proxy answered {message.code} when asked for {origin.endpoint}.")


def _context_trusting(ca_file: str | None) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.options |= _LEGACY_SERVER_CONNECT
    context.set_alpn_protocols(["http/1.1"])
    try:
        if ca_file:
            context.load_verify_locations(ca_file)
    except (ssl.SSLError, ValueError):
        raise UsageError(f"network.ca_file {ca_file} holds no certificate in PEM form.") from None
    except OSError as error:
        raise UsageError(f"network.ca_file {ca_file} cannot be read: {error.strerror}.") from None
    return context
