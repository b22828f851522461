import os
import threading

import psutil
import pytest


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("CRAWLPIPE_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def left_running(broker):
    """A function that lists the threads and processes that the API has started since, and not stopped."""
    before = set(psutil.Process().children(recursive=True))

    def leftovers():
        processes = set(psutil.Process().children(recursive=True)) - before
        threads = [thread for thread in threading.enumerate() if thread.name == "crawlpipe"]
        for thread in threads:
            thread.join(0.5)  # It has nothing left to do but return.
        return [*processes, *filter(threading.Thread.is_alive, threads)]

    return leftovers
