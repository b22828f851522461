"""A TCP proxy in front of a broker, whose connections can be silenced or slowed."""

import asyncio
import contextlib
import socket
import threading
from dataclasses import dataclass

from crawlpipe.runtime.local.kafka.broker import LocalBroker
from tests.support.kafka import free_port

CHUNK_BYTES = 65_536
FORGET_SECONDS = 120  # A silent connection that one side has closed is kept this long.


@dataclass(eq=False)
class _Connection:
    greeting: bytes = b""  # The client's first bytes, which hold its id.
    silent: bool = False


class Link:
    """Forwards a port of its own to `target`, a port on loopback. It runs in a thread, from `with` to its end."""

    def __init__(self, target):
        self._target, self._listener = target, socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._connections = set()
        self._latency, self._rate = 0.0, None
        self._loop = asyncio.SelectorEventLoop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._serve, sock=self._listener))
        return self

    def __exit__(self, *_):
        self._run(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def silence(self, client=""):
        """Open connections carry nothing more, not even a close, as after a firewall's reset. New ones work.

        With `client`, only those whose client id contains it. Returns how many there were.
        """
        chosen = [each for each in self._connections.copy() if client.encode() in each.greeting and not each.silent]
        for connection in chosen:
            connection.silent = True
        return len(chosen)

    @contextlib.contextmanager
    def slowed(self, latency=0.0, rate=None):
        """For a while, each direction of each connection takes `latency` seconds, and carries `rate` bytes a second."""
        self._latency, self._rate = latency, rate
        try:
            yield
        finally:
            self._latency, self._rate = 0.0, None

    async def _serve(self, reader, writer):
        self._connections.add(connection := _Connection())
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.ExitStack() as stack:
            stack.callback(self._connections.discard, connection)
            stack.callback(writer.transport.abort)
            answers, broker = await asyncio.open_connection("127.0.0.1", self._target)
            stack.callback(broker.transport.abort)
            await asyncio.gather(self._pump(connection, reader, broker), self._pump(connection, answers, writer))

    async def _pump(self, connection, reader, writer):
        """Forwards one direction. Only a chunk that follows a pause pays the latency, as on a busy link."""
        with contextlib.suppress(OSError):
            flowing = False
            while data := await reader.read(CHUNK_BYTES):
                connection.greeting = connection.greeting or data[:200]
                if wait := (0 if flowing else self._latency) + (len(data) / self._rate if self._rate else 0):
                    await asyncio.sleep(wait)
                flowing = len(data) == CHUNK_BYTES
                if not connection.silent:
                    writer.write(data)
                    await writer.drain()
        await asyncio.sleep(FORGET_SECONDS if connection.silent else 0)
        writer.close()

    def _run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _stop(self):
        self._server.close()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        await asyncio.sleep(0)


@contextlib.contextmanager
def linked_broker(folder, properties=(), broker_class=LocalBroker):
    """Yields a broker and a link to it. A client that starts at the link's address makes all its connections there."""
    ports = set()
    while len(ports) < 3:
        ports.add(free_port())
    direct, linked, controller = ports
    with Link(linked) as link:
        listeners = {
            "listeners": f"DIRECT://127.0.0.1:{direct},LINKED://127.0.0.1:{linked},CONTROLLER://127.0.0.1:{controller}",
            "advertised.listeners": f"DIRECT://127.0.0.1:{direct},LINKED://{link.address}",
            "listener.security.protocol.map": "DIRECT:PLAINTEXT,LINKED:PLAINTEXT,CONTROLLER:PLAINTEXT",
            "inter.broker.listener.name": "DIRECT",
            "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        }
        with broker_class(folder, direct, listeners | dict(properties)) as broker:
            yield broker, link
