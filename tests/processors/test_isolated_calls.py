import asyncio
import os
import signal
from contextlib import asynccontextmanager

import pytest

from crawlpipe.processors.isolated_calls import CannotIsolate, ChildSetup, IsolatedCalls
from tests.support.jobs import BAD_PROCESSORS, detail, job


@asynccontextmanager
async def isolated(timeout=30, path=BAD_PROCESSORS):
    calls = IsolatedCalls(ChildSetup("crawlpipe.runtime.processors_main", [path], timeout, "plain"))
    try:
        yield calls
    finally:
        await calls.stop()


@pytest.mark.parametrize(
    ("act", "what"),
    [
        ("crash", "crashed the interpreter, with signal 11,"),
        *((act, "did not return within classify.timeout, 1 s,") for act in ("loop", "gil", "await")),
    ],
)
async def test_a_call_that_crashes_or_hangs_is_blamed_and_those_beside_it_are_not(act, what):
    paths = ["on_response/nap", "good", f"on_response/{act}", "on_response/nap", "good"]
    async with isolated(timeout=1) as calls:
        answers = await asyncio.gather(*(calls.run(job(path)) for path in paths))
    blame = f"bad_processors:response {what} on http://a.example/on_response/{act}"
    assert list(map(detail, answers)) == [None, None, blame, None, None]


async def test_a_call_whose_child_is_killed_is_not_blamed():
    async with isolated() as calls:
        first = (await calls.run(job("good"))).context.data["pid"]
        napping = asyncio.create_task(calls.run(job("on_response/nap")))
        await calls.run(job("good"))  # It began later, so the nap has begun.
        os.kill(first, signal.SIGKILL)
        assert detail(await napping) is None


async def test_processors_that_a_child_cannot_load_blame_no_page(tmp_path):
    (tmp_path / "once.py").write_text("raise OSError('the port is taken')")
    async with isolated(path=str(tmp_path / "once.py")) as calls:
        with pytest.raises(CannotIsolate, match="the port is taken"):
            await calls.run(job("good"))
