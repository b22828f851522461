"""A Python child process that exchanges pickled messages with its parent, and ends with it.

The process pools of `multiprocessing` and of the libraries built on it import the parent's main script again, start a
tracker process besides, and give a child one job at a time, where async processors need many.
"""

import asyncio
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from typing import Any, Self

MAX_EXIT_SECONDS = 1.0  # For a child to flush its files once its parent has hung up.

_LENGTH_BYTES = 8
_BUFFER_BYTES = 2**20  # A large page then crosses in one or two turns of the event loop.

_Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class ChildDied(Exception):
    """Its text says how, as in "signal 11"."""


class Child:
    """The parent's end. Each direction has its own socket, or a failed write would discard what is yet to be read."""

    def __init__(self, process: "subprocess.Popen[bytes]", incoming: _Streams, outgoing: _Streams) -> None:
        self._process, self._reader, self._writer = process, incoming[0], outgoing[1]
        self._writers = incoming[1], outgoing[1]  # A writer that is dropped closes its socket.

    @classmethod
    async def start(cls, module: str) -> Self:
        """Runs the module, which is to open a `ParentLink`."""
        with ExitStack() as theirs, ExitStack() as on_error:
            streams, fds = [], []
            for _ in range(2):
                our_end, their_end = socket.socketpair()
                for end in (our_end, their_end):
                    end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
                fds.append(theirs.enter_context(their_end).fileno())
                streams.append(await asyncio.open_unix_connection(sock=our_end, limit=_BUFFER_BYTES))
                on_error.callback(streams[-1][1].close)
            argv = [sys.executable, "-P", "-m", module, *map(str, fds)]
            child = cls(subprocess.Popen(argv, stdin=subprocess.DEVNULL, pass_fds=fds), *streams)
            on_error.pop_all()
            return child

    def send(self, message: object) -> None:
        """Sends a message. If the child has died, `receive` says so."""
        if not self._writer.is_closing():
            self._writer.writelines(_frame(message))

    async def receive(self) -> Any:
        try:
            length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
            return pickle.loads(await self._reader.readexactly(length))
        except (asyncio.IncompleteReadError, OSError):
            code = await self.stop()
            raise ChildDied(f"exit code {code}" if code >= 0 else f"signal {-code}") from None

    async def stop(self) -> int:
        """Hangs up, gives the child a moment to end by itself, and returns its exit code."""
        self._hang_up()
        deadline = time.monotonic() + MAX_EXIT_SECONDS
        try:
            while self._process.poll() is None and time.monotonic() < deadline:
                await asyncio.sleep(0.01)
        finally:
            self.kill()
        return self._process.returncode

    def kill(self) -> None:
        self._hang_up()
        self._process.kill()
        self._process.wait()

    def _hang_up(self) -> None:
        for writer in self._writers:
            writer.transport.abort()


class ParentLink:
    """The child's end. Any thread may send."""

    def __init__(self) -> None:
        self._socket, self._sending = _own_socket(sys.argv[1]), threading.Lock()
        self._incoming = _own_socket(sys.argv[2]).makefile("rb")
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # The parent gets them too, and decides.
            signal.signal(number, lambda *_: None)
        threading.Thread(target=self._exit_after_parent, daemon=True).start()

    def send(self, message: object) -> None:
        frame = _frame(message)
        try:
            with self._sending:
                for part in frame:
                    self._socket.sendall(part)
        except OSError:
            os._exit(0)

    def receive(self) -> Any:
        """Returns the next message, or None once the parent has hung up."""
        try:
            length = int.from_bytes(self._incoming.read(_LENGTH_BYTES))
            return pickle.loads(data) if length and len(data := self._incoming.read(length)) == length else None
        except OSError:
            return None

    def _exit_after_parent(self) -> None:
        hangup = select.poll()
        hangup.register(self._socket, select.POLLHUP)
        hangup.poll()
        time.sleep(MAX_EXIT_SECONDS)
        os._exit(0)


def _own_socket(fd: str) -> socket.socket:
    """Returns a socket that no child of this process keeps open, which would hide a crash."""
    own = socket.socket(fileno=int(fd))
    own.set_inheritable(False)
    os.register_at_fork(after_in_child=lambda: os.close(own.detach()) if own.fileno() >= 0 else None)
    return own


def _frame(message: object) -> tuple[bytes, bytes]:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return len(data).to_bytes(_LENGTH_BYTES), data
