"""Keeps idle connections for reuse, limited in number and age so that a broad crawl does not run out of descriptors."""

import asyncio
from collections import OrderedDict

from crawlpipe.http_client.connection import Connection

MAX_IDLE_CONNECTIONS = 256
MAX_IDLE_SECONDS = 4.0  # Under the 5 s of Apache and Node.js: a request that crosses their close is a lost try.


class ConnectionPool:
    def __init__(self) -> None:
        self._by_origin: dict[str, list[Connection]] = {}
        self._by_age: OrderedDict[Connection, tuple[str, float]] = OrderedDict()
        self._sweeper: asyncio.TimerHandle | None = None

    def acquire(self, origin: str) -> Connection | None:
        while idle := self._by_origin.get(origin):
            connection = idle[-1]
            self._remove(connection)
            if connection.is_connected():
                return connection
        return None

    def release(self, origin: str, connection: Connection) -> None:
        """Keeps the connection if it can be reused, and closes it otherwise."""
        if not connection.end_exchange():
            connection.abort()
            return
        loop = asyncio.get_running_loop()
        self._by_origin.setdefault(origin, []).append(connection)
        self._by_age[connection] = origin, loop.time() + MAX_IDLE_SECONDS
        if len(self._by_age) > MAX_IDLE_CONNECTIONS:
            self._close_oldest()
        if self._sweeper is None:
            self._sweeper = loop.call_later(MAX_IDLE_SECONDS, self._sweep)

    def close(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
            self._sweeper = None
        while self._by_age:
            self._close_oldest()

    def _sweep(self) -> None:
        loop, self._sweeper = asyncio.get_running_loop(), None
        while self._by_age:
            _, expires = next(iter(self._by_age.values()))
            if expires > loop.time():
                self._sweeper = loop.call_at(expires, self._sweep)
                return
            self._close_oldest()

    def _close_oldest(self) -> None:
        connection = next(iter(self._by_age))
        self._remove(connection)
        connection.abort()

    def _remove(self, connection: Connection) -> None:
        origin, _ = self._by_age.pop(connection)
        self._by_origin[origin].remove(connection)
        if not self._by_origin[origin]:
            del self._by_origin[origin]
