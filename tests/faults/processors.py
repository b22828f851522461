"""The processors that the suite's workers run."""

import ctypes
import os
import resource
import time

from crawlpipe import before_fetch, on_response

# A worker imports this before any child that runs processors for it, and the child inherits the variable.
WORKER = os.environ.setdefault("FAULT_SUITE_WORKER", str(os.getpid()))
if str(os.getpid()) == WORKER:
    from tests.faults import probes

    probes.install()


@before_fetch
def sign(visit):
    """Lets the server's log say which worker made each request."""
    visit.headers["X-Worker"] = WORKER


@on_response
def poisoned(page):
    if page.url.endswith("/crash"):
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    while page.url.endswith("/hang"):
        time.sleep(1)
