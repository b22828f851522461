"""The worker processes of one command: what they are told, and what is said when one ends."""

import logging
import secrets
import sys
import tempfile
from pathlib import Path

import msgspec

from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.runtime.local.worker_pool import Workers

MAX_STOP_SECONDS = 2.0

log = logging.getLogger(__name__)


class WorkerLaunch(msgspec.Struct, frozen=True):
    """What a worker process is told on its standard input, since the settings hold secrets."""

    broker: str | None
    data: str
    prefix: str
    settings: msgspec.Raw
    log_format: str
    # Where it writes why it refuses its settings. Only workers load processors, and the parent says it once for all.
    refusals: str = msgspec.field(default_factory=lambda: f"{tempfile.gettempdir()}/crawlpipe-{secrets.token_hex(8)}")


class Supervisor:
    def __init__(self, orders: WorkerLaunch, count: int) -> None:
        argv = [sys.executable, "-P", "-m", "crawlpipe.runtime.worker_process"]
        self.count, self._workers = count, Workers(argv, count, stdin=msgspec.json.encode(orders))
        self._refusals = Path(orders.refusals)
        self._known: set[int] = set()

    @property
    def pids(self) -> list[int]:
        return self._workers.pids

    def start(self) -> None:
        self._workers.start()
        self._known = set(self.pids)

    def check(self) -> None:
        """Replaces those that have died, or raises if that cannot help."""
        alive = set(self.pids)
        try:
            self._workers.check()
        except CrawlpipeError:
            if self._refusals.exists():
                raise UsageError(self._refusals.read_text().partition("\n")[0]) from None
            raise
        for pid in self._known - alive:
            log.warning("The worker %d has died. Another takes its place.", pid)
        self._known = alive

    def stop(self) -> None:
        self._workers.stop(MAX_STOP_SECONDS)
        self._refusals.unlink(missing_ok=True)
