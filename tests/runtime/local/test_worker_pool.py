import os
import signal

import pytest

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.worker_pool import FIRST_BACKOFF_SECONDS, MAX_EARLY_DEATHS, STEADY_SECONDS, Workers
from tests.support.processes import ended, eventually

SLEEP = ["sleep", "100"]


class Clock:
    now = 0.0

    def __call__(self):
        return self.now


def kill_one(workers):
    victim = workers.pids[0]
    os.kill(victim, signal.SIGKILL)
    eventually(lambda: victim not in workers.pids)


def test_each_worker_gets_all_of_its_input(tmp_path):
    data = os.urandom(300_000)
    with Workers(["sh", "-c", 'cat > "$0/$$"', str(tmp_path)], 2, data) as workers:
        eventually(lambda: not workers.pids)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [data, data]


def test_what_a_worker_prints_stays_out_of_the_data(capfd):
    with Workers(["sh", "-c", "echo out; echo err >&2"], 1) as workers:
        eventually(lambda: not workers.pids)
    assert capfd.readouterr() == ("", "out\nerr\n")


def test_stopping_ends_workers_for_good_even_if_they_never_read():
    with Workers(SLEEP, 2, stdin=bytes(300_000)) as workers:
        pids = workers.pids
    workers.check()
    assert [ended(pid) for pid in pids] == [True, True]
    assert workers.pids == []


def test_a_worker_that_ran_for_a_while_is_replaced_at_once_however_often():
    clock = Clock()
    with Workers(SLEEP, 2, clock=clock) as workers:
        survivor = workers.pids[1]
        for _ in range(MAX_EARLY_DEATHS + 1):
            clock.now += STEADY_SECONDS
            kill_one(workers)
            workers.check()
            assert workers.pids[1:] == [survivor]


def test_early_deaths_double_the_wait_and_then_are_an_error():
    clock = Clock()
    with Workers(SLEEP, 1, clock=clock) as workers:
        for death in range(MAX_EARLY_DEATHS - 1):
            kill_one(workers)
            for _ in range(2**death):
                workers.check()
                assert workers.pids == []
                clock.now += FIRST_BACKOFF_SECONDS
            workers.check()
        kill_one(workers)
        with pytest.raises(CrawlpipeError, match=r"keeps dying .* signal 9"):
            workers.check()


def test_a_worker_that_refuses_its_settings_is_not_restarted():
    with pytest.raises(CrawlpipeError, match="refused its settings"), Workers(["sh", "-c", "exit 2"], 1) as workers:
        eventually(workers.check)


def test_a_missing_program_is_named():
    with pytest.raises(CrawlpipeError, match="Cannot start a worker with /no/such/program"):
        Workers(["/no/such/program"], 1).start()
