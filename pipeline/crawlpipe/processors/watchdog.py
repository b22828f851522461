"""A small process that kills its parent when that stops reporting, as when a processor's C code keeps the GIL.

A timer in the parent would also count the time in which it was stopped, and end it when it is resumed. This file is the
watchdog's program too, so it imports only the standard library.
"""

import faulthandler
import os
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

TICK_SECONDS = 0.25

_ARM, _DISARM = b"1", b"0"


class Watchdog:
    """The parent's end. The process is started when it is first armed."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._process: subprocess.Popen[bytes] | None = None

    def arm(self) -> None:
        """Starts the count anew."""
        if self._process is None:
            faulthandler.register(signal.SIGUSR2, file=2)
            argv = [sys.executable, "-I", "-S", __file__, str(os.getpid()), str(self._seconds)]
            self._process = subprocess.Popen(argv, stdin=subprocess.PIPE, bufsize=0)
        self._send(_ARM)

    def disarm(self) -> None:
        self._send(_DISARM)

    def stop(self) -> None:
        if self._process:
            with self._process as process:
                process.kill()
        self._process = None

    def _send(self, news: bytes) -> None:
        if self._process and self._process.stdin:
            with suppress(BrokenPipeError):
                self._process.stdin.write(news)


def _watch(parent: int, seconds: float) -> None:
    """Counts ticks and reads no clock, since this process may be frozen along with its parent."""
    armed, waited = False, 0.0
    while waited < seconds:
        if select.select([0], [], [], TICK_SECONDS if armed else None)[0]:
            if not (news := os.read(0, 4096)):
                return
            armed, waited = news.endswith(_ARM), 0.0
        elif not _is_stopped(parent):
            waited += TICK_SECONDS
    if os.getppid() == parent:
        print(f"Process {parent} has been stuck for {seconds:g} s, and is killed. Its threads:", file=sys.stderr)
        os.kill(parent, signal.SIGUSR2)
        time.sleep(TICK_SECONDS)
        os.kill(parent, signal.SIGKILL)


def _is_stopped(pid: int) -> bool:
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
        return stat.read().rpartition(b") ")[2].startswith((b"T", b"t"))
    return False


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _watch(int(sys.argv[1]), float(sys.argv[2]))
