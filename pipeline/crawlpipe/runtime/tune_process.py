"""Tunes a worker's own process: its limit on open files, its garbage collector and its heap."""

import ctypes
import gc
import resource
from contextlib import suppress

MAX_OPEN_FILES = 65_536
MIN_MAPPED_BYTES = 2**20
MAX_UNUSED_HEAP_BYTES = 16 * 2**20  # At the heap's end.

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


def tune_process() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MAX_OPEN_FILES)), hard))
    gc.freeze()  # Modules never become garbage, and a page makes many short-lived objects and few cycles.
    gc.set_threshold(50_000, 20, 20)
    _keep_large_bodies_off_the_heap()


def _keep_large_bodies_off_the_heap() -> None:
    """Left alone, glibc learns to put them there, and never gives back the gaps: a third of the peak."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, MIN_MAPPED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, MAX_UNUSED_HEAP_BYTES)
