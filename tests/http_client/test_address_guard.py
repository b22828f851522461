from ipaddress import ip_address

import pytest

from crawlpipe.http_client.address_guard import AddressGuard, is_public
from crawlpipe.http_client.origins import parse_origin
from crawlpipe.model.errors import UsageError
from tests.support.fetching import fetch
from tests.support.web import Web

PRIVATE = """
0.0.0.0 0.1.2.3 10.1.2.3 100.64.0.1 127.0.0.1 127.255.255.254 168.63.129.16 169.254.0.1 172.16.0.1 172.31.255.255
192.0.0.192 192.0.2.1 192.168.1.1 198.19.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255
:: ::1 fe80::1 fc00::1 fd00::1 fec0::1 ff02::1 100::1 2001:db8::1 2001::1 3fff::1 5f00::1 ::8.8.8.8 ::ffff:0:a00:1
::ffff:127.0.0.1 ::ffff:10.0.0.1 64:ff9b::a9fe:1 64:ff9b:1::808:808 2002:7f00:1:: 2002:c0a8:101::808:808
"""
PUBLIC = """
1.1.1.1 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255
2606:4700::1 2001:200::1 ::ffff:8.8.8.8 64:ff9b::808:808 2002:808:808::a00:1
"""


@pytest.mark.parametrize("address", PRIVATE.split())
def test_an_address_off_the_open_internet_is_not_public(address):
    assert not is_public(ip_address(address))


@pytest.mark.parametrize("address", PUBLIC.split())
def test_an_address_on_the_open_internet_is_public(address):
    assert is_public(ip_address(address))


@pytest.mark.parametrize(
    ("entry", "url", "address", "allowed"),
    [
        ("10.0.0.0/8", "http://a.example/", "10.1.1.1", True),
        ("10.0.0.0/8", "http://a.example/", "::ffff:10.1.1.1", True),
        ("10.0.0.0/8", "http://a.example/", "192.168.0.1", False),
        ("10.0.0.7/8", "http://a.example/", "10.1.1.1", True),
        ("10.0.0.7", "http://a.example/", "10.0.0.8", False),
        ("::1", "http://[::1]/", "::1", True),
        ("fd00::/8", "http://a.example/", "fd00::5", True),
        ("A.example:443", "https://a.example/", "10.0.0.1", True),
        ("a.example:80", "http://a.example/", "10.0.0.1", True),
        ("a.example:443", "http://a.example/", "10.0.0.1", False),
        ("a.example:80", "http://b.a.example/", "10.0.0.1", False),
        ("[0::1]:8080", "http://[::1]:8080/", "::1", True),
        ("bücher.example:80", "http://xn--bcher-kva.example/", "10.0.0.1", True),
    ],
)
def test_an_entry_opens_its_range_or_endpoint_and_no_more(entry, url, address, allowed):
    assert AddressGuard([entry]).allows(parse_origin(url), ip_address(address)) is allowed


@pytest.mark.parametrize("entry", ["", "a.example", "10.0.0.0/33", "a.example:99999", "http://a.example:80", "*:80"])
def test_an_entry_that_is_neither_is_refused(entry):
    with pytest.raises(UsageError, match="neither a range"):
        AddressGuard([entry])


@pytest.mark.parametrize(
    "host", ["127.0.20.1", "127.0.20.1.", "127.5121", "2130711553", "0x7f001401", "0177.0.024.1", "[::ffff:7f00:1401]"]
)
async def test_no_spelling_of_an_address_gets_past_the_guard(host):
    with Web() as web:
        site = web.site(address="127.0.20.1")
        url = f"http://{host}:{site.port}/"
        refused, _ = await fetch(url, {"allow": ()})
    assert (refused.fault, site.connections) == ("blocked_address", 0)
    assert refused.detail.endswith("is not a public address; --allow-network 127.0.20.1/32 opens it.")
