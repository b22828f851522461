"""Child processes that end when their parent does, however it dies."""

import os
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

# How long an orphan has between SIGTERM and SIGKILL.
ORPHAN_SECONDS = 2

# The watchdog leads the child's process group, and reads a pipe that only the parent holds open. The kernel closes it
# when the parent dies. Unlike PR_SET_PDEATHSIG, this works on macOS and does not fire when only a thread ends.
_WATCHDOG = f"trap '' HUP INT TERM; read -r _; kill -s TERM 0; sleep {ORPHAN_SECONDS}; kill -s KILL 0"


class ChildProcess:
    """A process outside the parent's process group, so that Ctrl-C reaches the parent alone."""

    def __init__(self, argv: Sequence[str], **popen_options: Any) -> None:
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.defpath},
            process_group=0,
        )
        try:
            self.process = subprocess.Popen(argv, process_group=self._watchdog.pid, **popen_options)
        except BaseException:
            self._kill_group()
            raise

    def alive(self) -> bool:
        return self.process.poll() is None

    def _kill_group(self) -> None:
        if self._watchdog.returncode is None:  # Until the watchdog is reaped, no other group can have its number.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._watchdog.pid, signal.SIGKILL)
            self._watchdog.communicate()

    def kill(self) -> None:
        """Kills the process and all that it started."""
        self.process.kill()
        self._kill_group()
        self.process.wait()


def stop_all(children: Sequence[ChildProcess], seconds: float) -> None:
    """Sends SIGTERM to all, and SIGKILL to whatever is left after `seconds`."""
    deadline = time.monotonic() + seconds
    try:
        for child in children:
            child.process.terminate()
        while any(child.alive() for child in children) and time.monotonic() < deadline:
            time.sleep(0.01)
    finally:
        for child in children:
            child.kill()


def describe_exit(code: int) -> str:
    return f"exit code {code}" if code >= 0 else f"signal {-code}"
