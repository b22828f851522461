import asyncio
from ipaddress import ip_address

import pytest

from crawlpipe.http_client import dns
from crawlpipe.http_client.dns import Resolver
from crawlpipe.http_client.errors import FetchError
from crawlpipe.model.errors import UsageError
from tests.support.dns import FAILING, SILENT, NameServer
from tests.support.fetching import fetch
from tests.support.web import Web, page


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@pytest.fixture
def server():
    with NameServer({"a.test": ["127.0.20.1"], "b.test": ["127.0.20.2"], "c.test": ["127.0.20.3"]}) as running:
        yield running


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def resolver(server, clock):
    resolver = Resolver([server.address], clock)
    yield resolver
    await resolver.close()


async def reason_for(resolver, hostname):
    with pytest.raises(FetchError) as raised:
        await resolver.resolve(hostname)
    return raised.value.reason


async def test_one_look_up_is_shared_by_all_who_ask_until_it_expires(server, clock, resolver):
    answers = await asyncio.gather(*(resolver.resolve("a.test") for _ in range(5)))
    server.names["a.test"] = ["127.0.20.9"]
    assert {*answers, await resolver.resolve("a.test")} == {(ip_address("127.0.20.1"),)}
    assert server.asked == ["a.test"]
    clock.now += dns.MIN_TTL
    assert await resolver.resolve("a.test") == (ip_address("127.0.20.9"),)


async def test_a_request_that_gives_up_does_not_cancel_a_shared_look_up(resolver):
    first, second = (asyncio.create_task(resolver.resolve("a.test")) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()
    assert await second == (ip_address("127.0.20.1"),)


async def test_the_cache_evicts_its_oldest_name(server, resolver, monkeypatch):
    monkeypatch.setattr(dns, "MAX_CACHED_NAMES", 2)
    for name in "abccba":
        await resolver.resolve(f"{name}.test")
    assert server.asked == ["a.test", "b.test", "c.test", "a.test"]


async def test_look_ups_outlive_the_channel_that_they_began_on(resolver, monkeypatch):
    monkeypatch.setattr(dns, "MAX_CACHED_NAMES", 1)
    answers = await asyncio.gather(*(resolver.resolve(f"{name}.test") for name in "abc"))
    assert [str(address) for (address,) in answers] == ["127.0.20.1", "127.0.20.2", "127.0.20.3"]


@pytest.mark.parametrize("hostname", ["missing.test", "empty.test", "a..test", "a" * 64 + ".test", "a!$&.test"])
async def test_a_name_without_an_address_is_no_such_host(server, resolver, hostname):
    server.names["empty.test"] = []
    assert await reason_for(resolver, hostname) == "no_such_host"


async def test_a_missing_name_is_cached_for_a_while(server, clock, resolver):
    await reason_for(resolver, "new.test")
    server.names["new.test"] = ["127.0.20.4"]
    assert await reason_for(resolver, "new.test") == "no_such_host"
    clock.now += dns.NEGATIVE_TTL
    assert await resolver.resolve("new.test") == (ip_address("127.0.20.4"),)


@pytest.mark.parametrize("trouble", [FAILING, SILENT])
async def test_a_temporary_failure_is_a_dns_error_and_is_not_cached(server, resolver, monkeypatch, trouble):
    monkeypatch.setattr(dns, "QUERY_TIMEOUT", 0.5)
    monkeypatch.setattr(dns, "QUERY_TRIES", 1)
    server.names["a.test"] = trouble
    assert await reason_for(resolver, "a.test") == "dns_error"
    server.names["a.test"] = ["127.0.20.1"]
    assert await resolver.resolve("a.test") == (ip_address("127.0.20.1"),)


@pytest.mark.parametrize("hostname", ["localhost", "shop.localhost"])
async def test_localhost_needs_no_name_server(server, resolver, hostname):
    assert ip_address("127.0.0.1") in await resolver.resolve(hostname)
    assert server.asked == []


@pytest.mark.parametrize("entry", ["dns.example", "127.0.20.1:0", "127.0.20.1:70000", ""])
def test_a_name_server_must_be_an_address(entry):
    with pytest.raises(UsageError, match="nameservers"):
        Resolver([entry])


async def test_a_name_is_checked_by_its_address(server):
    with Web() as web:
        site = web.site({"/": page()}, address="127.0.20.1")
        url, network = f"http://a.test:{site.port}/", {"nameservers": (server.address,)}
        refused, _ = await fetch(url, {**network, "allow": (f"b.test:{site.port}",)})
        assert (refused.fault, site.connections) == ("blocked_address", 0)
        assert refused.detail.startswith("a.test is at 127.0.20.1, which is not a public address")
        opened, _ = await fetch(url, {**network, "allow": (f"a.test:{site.port}",)})
    assert (opened.status, site.requests[0].headers["host"]) == (200, f"a.test:{site.port}")


async def test_of_several_addresses_the_refused_are_never_tried_and_the_dead_are_skipped(server):
    with Web() as web:
        site = web.site({"/": page()}, address="127.0.20.1")
        url = f"http://a.test:{site.port}/"
        server.names["a.test"] = ["127.0.20.2", "127.0.20.1"]
        refused, _ = await fetch(url, {"nameservers": (server.address,), "allow": ("127.0.20.2",)})
        assert (refused.fault, site.connections) == ("connect_error", 0)
        served, _ = await fetch(url, {"nameservers": (server.address,)})
    assert (served.status, served.address) == (200, "127.0.20.1")
