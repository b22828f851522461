"""Blocks addresses that are not public, so that no page can steer a worker into the network that it runs in (SSRF)."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_network

from crawlpipe.http_client.errors import FetchError
from crawlpipe.http_client.origins import Origin, parse_origin
from crawlpipe.model.errors import UsageError

IPAddress = IPv4Address | IPv6Address

# IANA's special-purpose registries, spelt out because `is_global` differs between releases of Python.
_NOT_PUBLIC = tuple(
    ip_network(block)
    for block in (
        "0.0.0.0/8",  # "This network", which Linux routes to loopback.
        "10.0.0.0/8",  # Private.
        "100.64.0.0/10",  # Carrier-grade NAT.
        "127.0.0.0/8",  # Loopback.
        "168.63.129.16/32",  # Azure's host agent, which looks public.
        "169.254.0.0/16",  # Link-local, with the clouds' metadata services.
        "172.16.0.0/12",  # Private.
        "192.0.0.0/24",  # Protocol assignments.
        "192.0.2.0/24",  # Documentation.
        "192.88.99.0/24",  # 6to4 relays.
        "192.168.0.0/16",  # Private.
        "198.18.0.0/15",  # Benchmarks.
        "198.51.100.0/24",  # Documentation.
        "203.0.113.0/24",  # Documentation.
        "224.0.0.0/3",  # Multicast, reserved and broadcast.
        "::/3",  # With the next two, all but global unicast.
        "4000::/2",
        "8000::/1",
        "2001::/23",  # Protocol assignments, with Teredo.
        "2001:db8::/32",  # Documentation.
        "3fff::/20",  # Documentation.
    )
)

# IPv6 ranges that embed an IPv4 address, each with the number of bits that follow that address.
_EMBEDDED_IPV4 = (
    (IPv6Network("::ffff:0:0/96"), 0),  # IPv4-mapped, RFC 4291.
    (IPv6Network("64:ff9b::/96"), 0),  # NAT64, RFC 6052.
    (IPv6Network("2002::/16"), 80),  # 6to4, RFC 3056.
)

_ENDPOINT = re.compile(r"(?:\[[^\]]+\]|[^\s:/?#@\\*]+):[0-9]+")


def unwrap_ipv4(address: IPAddress) -> IPAddress:
    """Returns the IPv4 address that an IPv6 one embeds, which is where its packets go, or else the address itself."""
    for block, shift in _EMBEDDED_IPV4:
        if address in block:
            return IPv4Address(int(address) >> shift & 0xFFFF_FFFF)
    return address


def is_public(address: IPAddress) -> bool:
    target = unwrap_ipv4(address)
    return not any(target in block for block in _NOT_PUBLIC)


class AddressGuard:
    """Allows public addresses, and the ranges and endpoints in `network.allow`."""

    def __init__(self, allow: Iterable[str]) -> None:
        entries = [_parse_entry(entry.strip()) for entry in allow]
        self._endpoints = {entry for entry in entries if isinstance(entry, str)}
        self._ranges = [entry for entry in entries if not isinstance(entry, str)]

    def allows(self, origin: Origin, address: IPAddress) -> bool:
        target = unwrap_ipv4(address)
        in_range = any(address in block or target in block for block in self._ranges)
        return in_range or origin.endpoint in self._endpoints or is_public(address)


def blocked_address_error(origin: Origin, address: IPAddress) -> FetchError:
    subject = str(address) if origin.hostname == str(address) else f"{origin.hostname} is at {address}, which"
    block = ip_network(unwrap_ipv4(address))
    return FetchError("blocked_address", f"{subject} is not a public address; --allow-network {block} opens it.")


def _parse_entry(entry: str) -> str | IPv4Network | IPv6Network:
    if _ENDPOINT.fullmatch(entry) and (origin := parse_origin(f"http://{entry}")):
        return origin.endpoint
    try:
        return ip_network(entry, strict=False)
    except ValueError:
        where = f"{entry!r} in network.allow or --allow-network"
        raise UsageError(f"{where} is neither a range such as 10.0.0.0/8 nor a hostname:port.") from None
