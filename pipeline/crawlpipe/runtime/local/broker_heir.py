"""Starts a data folder's broker again, at the same address, once the command that ran it has ended."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Self

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.data_folder import FolderBusy, folder_holder, mark_heir

CHECK_SECONDS = 0.1


class BrokerHeir:
    """Watches the folder from a thread, since the command's event loop may be waiting for that very broker."""

    def __init__(self, folder: Path, address: str, start_broker: Callable[[], None]) -> None:
        self._folder, self._address, self._start_broker = folder, address, start_broker
        self._leaving, self._thread = threading.Event(), threading.Thread(target=self._watch, daemon=True)
        self.error: Exception | None = None  # What has kept it from doing so.

    def __enter__(self) -> Self:
        self._mark = mark_heir(self._folder)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._mark:
            self._leaving.set()
            self._thread.join()

    def _watch(self) -> None:
        try:
            while not (self._leaving.wait(CHECK_SECONDS) or self._take_over_if_gone()):
                pass
        except Exception as error:
            self.error = error

    def _take_over_if_gone(self) -> bool:
        if holder := folder_holder(self._folder):
            if holder.address not in (None, self._address):
                raise CrawlpipeError(f"The local broker has moved to {holder.address}: the same command resumes.")
            return False
        with suppress(FolderBusy):  # Another heir was quicker.
            self._start_broker()
            return True
        return False
