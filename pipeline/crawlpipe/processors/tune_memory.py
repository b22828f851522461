"""Tunes the garbage collector and the heap of a process that handles pages: a worker, or a child of one."""

import ctypes
import gc

MIN_MAPPED_BYTES = 4 * 2**20
MAX_UNUSED_HEAP_BYTES = 16 * 2**20  # At the heap's end.

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.


def tune_memory() -> None:
    gc.freeze()  # Modules never become garbage, and a page makes many short-lived objects and few cycles.
    gc.set_threshold(50_000, 20, 20)
    _keep_large_bodies_off_the_heap()


def _keep_large_bodies_off_the_heap() -> None:
    """Left alone, glibc learns to put them there, and never gives back the gaps: a third of the peak."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, MIN_MAPPED_BYTES)
        mallopt(_M_TRIM_THRESHOLD, MAX_UNUSED_HEAP_BYTES)
