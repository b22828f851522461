"""Serves the sites over HTTP and HTTPS, and takes them down."""

import asyncio
import socket
import ssl
import time
from contextlib import asynccontextmanager

from tests.faults.sites import HOSTS, Request, digest
from tests.support.web import status

CHUNK_BYTES = 100_000


class Servers:
    def __init__(self, sites, authority):
        self.sites, self.trouble = sites, {}  # By host: "refuse", "hang-up" or a gateway's status.
        self.connections = set()
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(*map(sites.address, range(HOSTS))).configure_cert(self._tls)
        self._listening, self._ports = {}, {}

    async def listen(self, host):
        """Returns the host's origin, which is the same each time."""
        address, tls = self.sites.address(host), self._tls if self.sites.is_secure(host) else None
        listener = socket.create_server((address, self._ports.get(host, 0)))
        self._ports[host] = listener.getsockname()[1]
        create_server = asyncio.get_running_loop().create_server
        self._listening[host] = await create_server(lambda: _Connection(self, host), sock=listener, ssl=tls)
        return f"http{'s' * bool(tls)}://{address}:{self._ports[host]}"

    def close(self, hosts):
        for host in hosts:
            self._listening.pop(host).close()
        for connection in [each for each in self.connections if each.host in hosts]:
            connection.transport.close()

    @asynccontextmanager
    async def down(self, hosts, how):
        self.trouble = dict.fromkeys(hosts, how)
        refusing = hosts if how == "refuse" else ()
        self.close(refusing)
        try:
            yield
        finally:
            self.trouble = {}
            for host in refusing:
                await self.listen(host)


@asynccontextmanager
async def serving(sites, authority):
    servers = Servers(sites, authority)
    sites.origins = [await servers.listen(host) for host in range(HOSTS)]
    try:
        yield servers
    finally:
        servers.close(range(HOSTS))


class _Connection(asyncio.Protocol):
    def __init__(self, servers, host):
        self._servers, self.host, self._head, self._request = servers, host, b"", None

    def connection_made(self, transport):
        self.transport = transport
        self._servers.connections.add(self)

    def data_received(self, data):
        self._head += data
        if not self._head.endswith(b"\r\n\r\n"):
            return
        words, self._head = self._head.decode().split(), b""
        sites, trouble = self._servers.sites, self._servers.trouble.get(self.host)
        worker = int(words[words.index("X-Worker:") + 1]) if "X-Worker:" in words else 0  # robots.txt is not signed.
        self._request = Request(len(sites.log), self.host, words[1], worker, time.time(), trouble=trouble)
        sites.log.append(self._request)
        if isinstance(trouble, str):
            self._request.answered = time.time()
            self.transport.close()
        else:
            reply, seconds = (status(trouble), 0) if trouble else sites.answer(self._request)
            asyncio.get_running_loop().call_later(seconds, self._reply, reply)

    def _reply(self, reply):
        if self.transport.is_closing():
            return
        request, name = self._request, self._request.path.rpartition("/")[2]
        head, _, body = reply.replace(b"\r\n", b"\r\nX-Serial: %d\r\n" % request.serial, 1).partition(b"\r\n\r\n")
        request.digest, data = digest(body), _framed(head, body, name)
        request.answered = time.time()
        self.transport.write(data)
        if name.startswith("large"):  # A close just behind the last byte is the hard case for TLS.
            self.transport.close()

    def connection_lost(self, error):
        self._servers.connections.discard(self)
        if self._request:
            self._request.closed = time.time()


def _framed(head, body, name):
    """Returns the response, framed as the page's name says. The head ends with its Content-Length."""
    unsized = head.rpartition(b"\r\n")[0]
    match name:
        case "large-sized":
            return head + b"\r\nConnection: close\r\n\r\n" + body
        case "large-closed":
            return unsized + b"\r\nConnection: close\r\n\r\n" + body
        case "large-chunked":
            chunks = [body[at : at + CHUNK_BYTES] for at in range(0, len(body), CHUNK_BYTES)]
            framed = b"".join(b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in (*chunks, b""))
            return unsized + b"\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n" + framed
    return head + b"\r\n\r\n" + body
