"""Where processors run, during a probation and after it."""

import pytest

from crawlpipe.processors.chains import Processors
from crawlpipe.processors.isolated_calls import CannotIsolate
from crawlpipe.processors.probation import FIRST_SECONDS, GROWTH, Probation
from crawlpipe.processors.runner import ProcessorRunner
from crawlpipe.processors.timed_calls import Answer
from crawlpipe.runtime.supervisor import STEADY_SECONDS
from tests.support.clock import ManualClock
from tests.support.jobs import job


class Place:
    """Answers each call with its own name."""

    def __init__(self, name):
        self.name, self.idle, self.has_crashed, self.stopped = name, True, False, False

    async def run(self, job):
        if self.name is None:
            raise CannotIsolate("It cannot be loaded.")
        return Answer(self.name)

    async def stop(self):
        self.stopped = True


class Worker:
    def __init__(self):
        self.child, self._clock = Place("child"), ManualClock(0)
        runner = ProcessorRunner(Place("thread"), self.child)
        runner.probation = self.probation = Probation(self._clock.now)
        self._chain = runner.delegate(Processors()).on_response

    async def place_at(self, moment):
        self._clock.move_to(moment)
        return await self._chain.run(*job("a")[1:])


@pytest.mark.parametrize(("crashes", "seconds"), [(1, FIRST_SECONDS), (2, FIRST_SECONDS * GROWTH)])
async def test_a_probation_is_counted_from_its_first_call_and_grows_with_each_crash(crashes, seconds):
    worker = Worker()
    assert await worker.place_at(0) == "thread"
    worker.probation.begin(crashes)
    places = [await worker.place_at(1000 + later) for later in (0, STEADY_SECONDS, seconds - 1, seconds)]
    assert (places, worker.child.stopped) == (["child", "child", "child", "thread"], True)


@pytest.mark.parametrize("state", [{"has_crashed": True}, {"idle": False}])
async def test_a_probation_goes_on_if_the_child_has_crashed_or_is_busy(state):
    worker = Worker()
    worker.probation.begin(1)
    await worker.place_at(0)
    vars(worker.child).update(state)
    assert await worker.place_at(10**6) == "child"


async def test_processors_that_no_child_can_run_stay_in_the_worker():
    worker = Worker()
    worker.child.name = None
    worker.probation.begin(1)
    assert await worker.place_at(0) == "thread"
