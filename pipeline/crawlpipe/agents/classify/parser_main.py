"""The entry point of a child process that parses heavy responses."""

import logging
import resource
from collections.abc import Callable
from contextlib import suppress

import crawlpipe.agents.classify.classifier  # noqa: F401  Imported now, or it would count against the first response.
from crawlpipe.processors.child_process import ParentLink
from crawlpipe.processors.tune_memory import tune_memory

MAX_MEMORY_BYTES = 2**31
MAX_KEPT_BYTES = 100 * 2**20  # Python seldom gives memory back, so a child that stays larger than this is replaced.


def main(load_libraries: Callable[[], None] = lambda: None) -> None:
    """What the libraries take counts neither against the first response's time nor against `MAX_KEPT_BYTES`."""
    parent = ParentLink()
    logging.disable()  # A result says what went wrong.
    without_libraries = _resident_bytes()
    load_libraries()
    tune_memory()
    max_kept = MAX_KEPT_BYTES + _resident_bytes() - without_libraries
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Or each page that crashes a library may leave a large file.
    with suppress(ValueError, OSError):  # The limit is lower already.
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))
    parent.send("ready")
    while _answer(parent, parent.receive(), max_kept):
        pass


def _answer(parent: ParentLink, work: Callable[[], object] | None, max_kept: int) -> bool:
    """Sends the work's result, and whether this process is fit for more."""
    if work:
        try:
            parent.send((work(), _resident_bytes() < max_kept))
        except MemoryError:
            parent.send((MemoryError(), False))
    return work is not None


def _resident_bytes() -> int:
    with suppress(OSError), open("/proc/self/statm") as figures:
        return int(figures.read().split()[1]) * resource.getpagesize()
    return 0


if __name__ == "__main__":
    main()
