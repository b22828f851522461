"""A scripted web on loopback. It speaks raw bytes, so a site can break any rule of HTTP.

with Web() as web:
    site = web.site({"/": page("a"), "/a": [status(503), redirect(302, "/b")]})
    ...
    assert site.paths == ["/", "/a", "/a", "/b"]
"""

import asyncio
import contextlib
import itertools
import socket
import ssl
import struct
import threading
import time
from dataclasses import dataclass
from functools import cache
from http.client import responses

import trustme

NETWORK = "127.0.0.0/10"  # Holds every site: give it to `network.allow`.
FRAMINGS = ("sized", "chunked", "closed")  # The ways in which a body can end.

# A host's delay, hold and robots.txt outlive a test on a shared worker, so no address is handed out twice in a run.
# A test that names an address itself takes one from outside this range.
_ADDRESSES = (f"127.0.{third}.{fourth}" for third in range(21, 61) for fourth in range(1, 255))


@dataclass(frozen=True)
class Reply:
    """Bytes to send, and how. Plain bytes serve as a reply too."""

    data: bytes = b""
    wait: float = 0  # Seconds before the first byte.
    then: tuple[bytes, ...] = ()  # More pieces, `every` seconds apart.
    drip: bytes | None = None  # Sent every `every` seconds until the client leaves. `b""` just stalls.
    every: float = 0.02
    close: bool = False
    reset: bool = False  # Close with a TCP reset. With `close` too, TLS's close_notify goes before it.
    notify: bool = True  # Send TLS's close_notify on closing.


@dataclass
class Visit:
    """One request. `began` and `ended` are wall times: its head had come, and its reply was about to end."""

    path: str
    headers: dict[str, str]  # Names in lower case; values as Latin-1.
    head: bytes
    connection: int
    began: float
    ended: float | None = None


def _bytes(text):
    return text if isinstance(text, bytes) else text.encode()


def status(code, *headers, body=b""):
    """A well-formed response. Each header is a whole line, as text or bytes."""
    body = _bytes(body)
    lines = [f"HTTP/1.1 {code} {responses.get(code, 'Other')}", *headers, f"Content-Length: {len(body)}"]
    return b"\r\n".join(map(_bytes, lines)) + b"\r\n\r\n" + body


def html(body, *headers):
    return status(200, "Content-Type: text/html", *headers, body=body)


def text(body, *headers):
    return status(200, "Content-Type: text/plain", *headers, body=body)


def page(*links, title="A page"):
    return html(f"<!doctype html><title>{title}</title>" + "".join(f'<a href="{link}">link</a>' for link in links))


def redirect(code, location, *headers):
    return status(code, b"Location: " + _bytes(location), *headers)


def framed(body, framing, *headers, chunk=50_000, **how):
    """A 200 whose body ends in one of the `FRAMINGS`, after which the server closes. `how` is as for `Reply`."""
    if framing == "chunked":
        pieces = [*(body[start : start + chunk] for start in range(0, len(body), chunk)), b""]
        body = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
    ending = {"sized": [f"Content-Length: {len(body)}"], "chunked": ["Transfer-Encoding: chunked"], "closed": []}
    lines = ["HTTP/1.1 200 OK", "Connection: close", *headers, *ending[framing]]
    return Reply(b"\r\n".join(map(_bytes, lines)) + b"\r\n\r\n" + body, **{"close": True, **how})


@cache
def _authority():
    return trustme.CA()


def ca_file(folder):
    """Writes the certificate that vouches for every `secure_site`, and returns the value for `network.ca_file`."""
    _authority().cert_pem.write_to_path(folder / "ca.pem")
    return str(folder / "ca.pem")


def server_context(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _authority().issue_cert(name).configure_cert(context)
    return context


def gaps(visits):
    """Seconds from the end of each visit to the start of the next."""
    return [after.began - before.ended for before, after in itertools.pairwise(visits)]


class Site:
    """One server. A route is a reply, a function of the visit, or a list of those whose last entry repeats."""

    def __init__(self, routes, listener, scheme):
        self.routes = dict(routes)
        self.fallback = status(404)
        self.requests = []
        self.connections = 0  # Accepted so far.
        self.open_connections = 0
        self.address, self.port = listener.getsockname()[:2]
        self.authority = f"{self.address}:{self.port}"
        self.origin = f"{scheme}://{self.authority}"
        self._turns = {}

    def url(self, path="/"):
        return self.origin + path

    @property
    def paths(self):
        """What was asked for, in order, without robots.txt."""
        return [visit.path for visit in self.requests if visit.path != "/robots.txt"]

    def visits(self, path):
        return [visit for visit in self.requests if visit.path == path]

    def _reply_to(self, visit):
        route = self.routes.get(visit.path, self.fallback)
        if isinstance(route, list):
            turn = next(self._turns.setdefault(visit.path, itertools.count()))
            route = route[min(turn, len(route) - 1)]
        reply = route(visit) if callable(route) else route
        return reply if isinstance(reply, Reply) else Reply(reply)

    async def _serve(self, reader, writer):
        self.connections += 1
        self.open_connections += 1
        number = self.connections
        try:
            with contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
                while await self._answer(_visit(await reader.readuntil(b"\r\n\r\n"), number), reader, writer):
                    pass
        finally:
            self.open_connections -= 1
            writer.close()

    async def _answer(self, visit, reader, writer):
        """Returns whether the connection stays open. A route's function sees its own visit in `requests`."""
        self.requests.append(visit)
        reply = self._reply_to(visit)
        if reply.reset:  # A reset drops what has not been sent yet.
            writer.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.sleep(reply.wait)
        drips = () if reply.drip is None else itertools.repeat(reply.drip)
        for number, piece in enumerate(itertools.chain([reply.data], reply.then, drips)):
            if number:
                await asyncio.sleep(reply.every)
            if reader.at_eof() or writer.is_closing():
                visit.ended = visit.ended or time.time()
                return False
            visit.ended = time.time()
            writer.write(piece)
            await writer.drain()
        if reply.reset:
            tcp = _beneath_tls(writer.transport)
            writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            if reply.close:
                writer.close()
            tcp.abort()
        elif reply.close and not reply.notify:
            await _close_beneath_tls(writer.transport)
        return not (reply.close or reply.reset)


def _beneath_tls(transport):
    return getattr(getattr(transport, "_ssl_protocol", None), "_transport", None) or transport


async def _close_beneath_tls(transport):
    tcp = _beneath_tls(transport)
    while not tcp.is_closing() and (tcp.get_write_buffer_size() or transport.get_write_buffer_size()):
        await asyncio.sleep(0.005)
    tcp.abort()
    await asyncio.sleep(0)


def _visit(head, connection):
    first, *lines = head.decode("latin-1").removesuffix("\r\n\r\n").split("\r\n")
    fields = (line.partition(":") for line in lines)
    headers = {name.lower(): value.strip(" \t") for name, _, value in fields}
    return Visit(first.split(" ")[1], headers, head, connection, time.time())


class Web:
    """Runs its sites in a background thread, from `with` to its end."""

    def __init__(self):
        self._servers, self._tls = {}, {}
        self._loop = asyncio.SelectorEventLoop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def site(self, routes=(), *, address=None, tls=None):
        """Starts a site on an address of its own, so that it is a host of its own. `tls` is a server's context."""
        listener = socket.create_server((address or next(_ADDRESSES), 0))
        site = Site(routes, listener, "https" if tls else "http")
        self._tls[site] = tls
        self._servers[site] = self._run(
            asyncio.start_server(site._serve, sock=listener, ssl=tls, limit=2**20, backlog=1024)
        )
        return site

    def secure_site(self, routes=(), *, address=None):
        """Starts an HTTPS site. A client trusts it by `ca_file`."""
        address = address or next(_ADDRESSES)
        return self.site(routes, address=address, tls=server_context(address))

    def dead_site(self):
        """A site whose port refuses connections."""
        site = self.site()
        self._run(self._close(site))
        return site

    @contextlib.contextmanager
    def stopped(self, site):
        """For a while, the site's port refuses new connections."""
        self._run(self._close(site))
        try:
            yield
        finally:
            self._servers[site] = self._run(
                asyncio.start_server(site._serve, site.address, site.port, ssl=self._tls[site])
            )

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _close(self, site):
        self._servers.pop(site).close()

    async def _stop(self):
        for site in list(self._servers):
            await self._close(site)
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.sleep(0)
