import asyncio
import contextlib
import datetime
import ssl

import pytest
import trustme

from crawlpipe.model.errors import UsageError
from crawlpipe.model.worker_settings import Credentials, Secret
from tests.support.dns import NameServer
from tests.support.fetching import LOOPS, client, fetch, request, tunnel_to
from tests.support.web import Reply, Web, status, text

AUTHORITY = trustme.CA()
ADDRESS = "127.0.20.1"


@pytest.fixture
def web():
    with Web() as running:
        yield running


@pytest.fixture
def trusting(tmp_path):
    AUTHORITY.cert_pem.write_to_path(tmp_path / "ca.pem")
    return {"ca_file": str(tmp_path / "ca.pem")}


def secure_site(web, name=ADDRESS, reply=None, **certificate):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert(name, **certificate).configure_cert(context)
    return web.site({"/": reply or text("hello")}, address=ADDRESS, tls=context)


@LOOPS
def test_a_certificate_from_the_ca_file_is_trusted(web, trusting, run):
    large = b"a" * 900_000
    site = secure_site(web, reply=Reply(b"HTTP/1.0 200 OK\r\n\r\n" + large, close=True))
    exchange, body = run(fetch(site.url(), trusting))
    assert (exchange.fault, exchange.address, body) == (None, ADDRESS, large)


@pytest.mark.parametrize("hostname", ["a.test", "a.test."])
async def test_a_certificate_is_checked_against_the_hostname(web, trusting, hostname):
    site = secure_site(web, "a.test")
    with NameServer({"a.test": [ADDRESS]}) as names:
        exchange, body = await fetch(f"https://{hostname}:{site.port}/", {**trusting, "nameservers": (names.address,)})
    assert (exchange.fault, body) == (None, b"hello")


@LOOPS
def test_an_unknown_authority_is_a_tls_error(web, run):
    site = secure_site(web)
    exchange, _ = run(fetch(site.url()))
    assert (exchange.fault, site.requests) == ("tls_error", [])
    assert exchange.detail.startswith(f"The certificate of {site.authority} was refused: unable to get")


@pytest.mark.parametrize(
    ("certificate", "cause"),
    [({"name": "b.test"}, "mismatch"), ({"not_after": datetime.datetime(2001, 1, 1)}, "expired")],
)
async def test_a_wrong_or_expired_certificate_is_a_tls_error(web, trusting, certificate, cause):
    exchange, _ = await fetch(secure_site(web, **certificate).url(), trusting)
    assert exchange.fault == "tls_error" and cause in exchange.detail


@LOOPS
@pytest.mark.parametrize(("answer", "reason"), [(status(400), "tls_error"), (b"", "connect_error"), (None, "timeout")])
def test_a_handshake_that_fails_is_told_from_one_that_breaks_off(run, answer, reason):
    async def serve(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            await reader.read(1 if answer is not None else -1)
            writer.write(answer or b"")

    async def visit():
        async with await asyncio.start_server(serve, ADDRESS, 0) as server:
            url = f"https://{ADDRESS}:{server.sockets[0].getsockname()[1]}/"
            return await fetch(url, timeout=0.5 if answer is None else 20)

    assert run(visit())[0].fault == reason


@pytest.mark.parametrize(("content", "message"), [(None, "cannot be read"), ("hello", "holds no certificate")])
def test_a_bad_ca_file_is_refused_at_the_start(tmp_path, content, message):
    if content:
        (tmp_path / "ca.pem").write_text(content)
    with pytest.raises(UsageError, match=message):
        client(ca_file=str(tmp_path / "ca.pem"))


@pytest.mark.parametrize("proxy", ["socks5://u:s3cret@127.0.20.1:1", "http://u:s3cret@", "http://u:s3cret@a:b"])
def test_a_bad_proxy_is_refused_without_being_shown(proxy):
    with pytest.raises(UsageError, match=r"network\.proxy") as raised:
        client(proxy=Secret(proxy))
    assert "s3cret" not in str(raised.value)


async def test_a_proxy_gets_the_whole_url_and_may_know_names_that_the_worker_does_not(web):
    proxy = web.site({"http://far.test/a?b": text("hello")})
    with NameServer() as names:
        network = {"proxy": Secret(f"http://u:p%40ss@{proxy.authority}"), "nameservers": (names.address,), "allow": ()}
        exchange, body = await fetch("http://far.test/a?b", network)
    assert (body, exchange.address) == (b"hello", None)
    assert proxy.requests[0].headers["proxy-authorization"] == "Basic dTpwQHNz"
    assert "dTpwQHNz" not in repr(exchange)


@pytest.mark.parametrize("hostname", ["127.0.20.9", "inside.test"])
async def test_the_guard_holds_behind_a_proxy(web, hostname):
    proxy = web.site()
    with NameServer({"inside.test": ["127.0.20.8", "127.0.20.9"]}) as names:
        network = {"proxy": Secret(proxy.origin), "nameservers": (names.address,), "allow": ("127.0.20.8",)}
        exchange, _ = await fetch(f"http://{hostname}/", network)
    assert (exchange.fault, proxy.connections) == ("blocked_address", 0)


@LOOPS
def test_https_goes_through_one_tunnel_and_each_secret_to_its_own_end(web, trusting, run):
    site, heads = secure_site(web), []
    credentials = {site.origin: Credentials(bearer=Secret("s3cret"))}

    async def visit():
        async with (
            tunnel_to(site, heads) as proxy,
            client(credentials, proxy=Secret(f"u:p@{proxy}"), **trusting) as http,
        ):
            return [(await http.send(request(site.url())))[1] for _ in range(2)]

    assert run(visit()) == [b"hello", b"hello"]
    lines = [f"CONNECT {site.authority} HTTP/1.1", f"Host: {site.authority}", "Proxy-Authorization: Basic dTpw"]
    assert heads == ["\r\n".join([*lines, "", ""]).encode()]
    assert site.requests[0].headers["authorization"] == "Bearer s3cret"
    assert "proxy-authorization" not in site.requests[0].headers


async def test_a_certificate_is_checked_through_a_tunnel(web):
    site = secure_site(web)
    async with tunnel_to(site, []) as proxy:
        exchange, _ = await fetch(site.url(), {"proxy": Secret(proxy)})
    assert (exchange.fault, site.requests) == ("tls_error", [])


@pytest.mark.parametrize("path", ["/robots.txt", "/page"])
async def test_a_proxys_407_is_a_fault_of_the_connection(web, path):
    site, proxy = web.site(), web.site()
    proxy.fallback = status(407, "Proxy-Authenticate: Basic", body="Log in.")
    exchange, body = await fetch(site.url(path), {"proxy": Secret(proxy.origin)})
    assert (exchange.fault, exchange.status, exchange.headers, body) == ("connect_error", None, [], b"")
    assert exchange.detail == (
        f"The proxy answered 407 when asked for {site.authority}. Check the user and password in network.proxy."
    )


async def test_trouble_with_the_proxy_is_never_taken_for_the_servers_answer(web):
    site, refusing = secure_site(web), web.site()
    refusing.fallback = status(407)
    for proxy, words in [(refusing, "The proxy answered 407"), (web.dead_site(), "The proxy cannot be reached")]:
        exchange, _ = await fetch(site.url(), {"proxy": Secret(proxy.origin)})
        assert (exchange.fault, exchange.status) == ("connect_error", None) and words in exchange.detail
