"""Short ways to make requests with the real client."""

import asyncio
import contextlib

import pytest
import uvloop

from crawlpipe.http_client.client import HttpClient
from crawlpipe.model.exchanges import HttpRequest
from crawlpipe.model.worker_settings import NetworkSettings
from tests.support.web import NETWORK, server_context

LOOPS = pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])


def client(credentials=None, **network):
    return HttpClient(NetworkSettings(**{"allow": (NETWORK,), **network}), credentials or {})


def request(url, headers=(), timeout=20, max_bytes=1_000_000, body="all"):
    return HttpRequest(url, headers, timeout, max_bytes, body)


async def fetch(url, network=None, **options):
    """Makes one request on a client of its own."""
    async with client(**network or {}) as http:
        return await http.send(request(url, **options))


@contextlib.asynccontextmanager
async def tunnel_to(site, heads, secure=False):
    """A proxy that joins every CONNECT to one site."""

    async def pump(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65_536):
                writer.write(data)

    async def serve(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        far_reader, far_writer = await asyncio.open_connection(site.address, site.port)
        writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
        await asyncio.gather(pump(reader, far_writer), pump(far_reader, writer))

    tls = server_context("127.0.20.200") if secure else None
    async with await asyncio.start_server(serve, "127.0.20.200", 0, ssl=tls) as server:
        yield "https://" * secure + "{}:{}".format(*server.sockets[0].getsockname())
