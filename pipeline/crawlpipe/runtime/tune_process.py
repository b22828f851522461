"""Tunes a worker's own process: its limit on open files, and its memory."""

import resource
from contextlib import suppress

from crawlpipe.processors.tune_memory import tune_memory

MAX_OPEN_FILES = 65_536


def tune_process() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MAX_OPEN_FILES)), hard))
    tune_memory()
