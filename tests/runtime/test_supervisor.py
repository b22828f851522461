import os
import signal
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pytest

from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.runtime.supervisor import (
    FIRST_BACKOFF_SECONDS,
    MAX_EARLY_DEATHS,
    STEADY_SECONDS,
    Supervisor,
    WorkerLaunch,
)
from tests.support.processes import ended, eventually

SLEEP = ["sleep", "100"]
LAUNCH = WorkerLaunch(None, "data", "crawl.", msgspec.Raw(b"{}"), "plain")
LARGE_LAUNCH = msgspec.structs.replace(LAUNCH, data=os.urandom(150_000).hex())  # More than a pipe holds.


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


@contextmanager
def supervised(argv, count, launch=LAUNCH, **options):
    workers = Supervisor(launch, count, argv, **options)
    try:
        workers.start_missing()
        yield workers
    finally:
        workers.stop()


def kill_one(workers):
    victim = workers.pids[0]
    os.kill(victim, signal.SIGKILL)
    eventually(lambda: victim not in workers.pids)


def test_each_worker_gets_all_of_its_input(tmp_path):
    data = msgspec.json.encode(LARGE_LAUNCH)
    with supervised(["sh", "-c", 'cat > "$0/$$"', str(tmp_path)], 2, LARGE_LAUNCH) as workers:
        eventually(lambda: not workers.pids)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [data, data]


def test_what_a_worker_prints_stays_out_of_the_data(capfd):
    with supervised(["sh", "-c", "echo out; echo err >&2"], 1) as workers:
        eventually(lambda: not workers.pids)
    assert capfd.readouterr() == ("", "out\nerr\n")


def test_stopping_ends_workers_for_good_even_if_they_never_read():
    with supervised(SLEEP, 2, LARGE_LAUNCH) as workers:
        pids = workers.pids
    workers.start_missing()
    assert [ended(pid) for pid in pids] == [True, True]
    assert workers.pids == []


def test_a_worker_that_ran_for_a_while_is_replaced_at_once_however_often():
    clock = Clock()
    with supervised(SLEEP, 2, clock=clock) as workers:
        survivor = workers.pids[1]
        for _ in range(MAX_EARLY_DEATHS + 1):
            clock.now += STEADY_SECONDS
            kill_one(workers)
            workers.start_missing()
            assert workers.pids[1:] == [survivor]


def test_early_deaths_double_the_wait_and_then_are_an_error():
    clock = Clock()
    with supervised(SLEEP, 1, clock=clock) as workers:
        for death in range(MAX_EARLY_DEATHS - 1):
            kill_one(workers)
            for _ in range(2**death):
                workers.start_missing()
                assert workers.pids == []
                clock.now += FIRST_BACKOFF_SECONDS
            workers.start_missing()
        kill_one(workers)
        with pytest.raises(CrawlpipeError, match=r"keeps dying .* signal 9"):
            workers.start_missing()


def test_a_worker_that_exits_as_for_wrong_usage_but_gives_no_reason_is_replaced(tmp_path):
    with supervised(["sh", "-c", 'touch "$0/$$"; exit 2', str(tmp_path)], 1) as workers:
        eventually(lambda: workers.start_missing() or len(list(tmp_path.iterdir())) > 1)


def test_the_reason_that_workers_give_for_refusing_is_raised_once_as_wrong_usage():
    refuse = ["sh", "-c", 'echo "No such processor." >> "$0"; exit 2', LAUNCH.error_file]
    with pytest.raises(UsageError, match=r"^No such processor\.$"), supervised(refuse, 2) as workers:
        eventually(workers.start_missing)
    assert not Path(LAUNCH.error_file).exists()


def test_a_missing_program_is_named():
    with pytest.raises(CrawlpipeError, match="Cannot start a worker with /no/such/program"):
        Supervisor(LAUNCH, 1, ["/no/such/program"]).start_missing()
