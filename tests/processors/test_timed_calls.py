import asyncio
import ctypes
import subprocess
import sys
import threading
import time
from contextlib import asynccontextmanager

import pytest

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.processors import timed_calls
from crawlpipe.processors.chains import Processors
from crawlpipe.processors.thread import ProcessorThread
from crawlpipe.processors.timed_calls import TimedCalls
from tests.support.jobs import detail, job


@asynccontextmanager
async def calling(processor, timeout, may_exit=False):
    calls = TimedCalls(ProcessorThread(), Processors(on_response=[processor]), timeout, may_exit)
    watch = asyncio.create_task(calls.watch())
    try:
        yield calls, watch
    finally:
        watch.cancel()
        calls.stop_thread()


@pytest.fixture
def release():
    """An event for processors to hang on, which is set when the test is over."""
    event = threading.Event()
    yield event
    event.set()


async def test_an_async_processor_that_never_ends_fails_its_call_after_later_ones_have_passed():
    async def waits(page):
        if page.url.endswith("bad"):
            await asyncio.Event().wait()

    async with calling(waits, 1) as (calls, _):
        bad = asyncio.create_task(calls.run(job("bad")))
        await asyncio.sleep(0)
        assert (detail(await calls.run(job("good"))), bad.done()) == (None, False)
        assert detail(await bad).endswith(":waits did not return within classify.timeout, 1 s, on http://a.example/bad")


async def test_time_in_line_is_charged_neither_to_a_call_that_waits_nor_to_one_that_has_begun(release):
    async def blocks(page):
        await asyncio.sleep(0)
        if page.url.endswith("bad"):
            release.wait()

    async with calling(blocks, 0.5) as (calls, _):
        bad, *others = [asyncio.create_task(calls.run(job(path))) for path in ("bad", "begun")]
        assert "did not return" in detail(await bad)
        others.append(asyncio.create_task(calls.run(job("waits"))))
        await asyncio.sleep(0.7)
        release.set()
        assert [detail(await each) for each in others] == [None, None]


async def test_what_a_processor_writes_after_its_time_is_up_is_lost(release):
    def late(page):
        if page.url.endswith("bad"):
            release.wait()
            page.data["late"] = True

    async with calling(late, 0.2) as (calls, _):
        answer = await calls.run(bad := job("bad"))
        release.set()
        await calls.run(job("after"))
    assert (answer.context, bad.context.data) == (None, {})


async def test_time_that_parsing_took_counts_against_the_processors():
    async with calling(lambda _: asyncio.sleep(2), 30) as (calls, _):
        parsed = job("slow")
        parsed.context.seconds_spent = 29.9
        assert "did not return" in detail(await calls.run(parsed))


async def test_a_worker_whose_thread_is_kept_fails_the_order_and_then_ends(release, monkeypatch):
    monkeypatch.setattr(timed_calls, "GRACE_SECONDS", 0.2)
    monkeypatch.setattr(TimedCalls, "_arm", lambda _: None)  # Its timer would end pytest.
    async with calling(lambda _: release.wait(), 0.2, may_exit=True) as (calls, watch):
        assert "did not return" in detail(await calls.run(job("bad")))
        with pytest.raises(CrawlpipeError, match=r"on http://a\.example/bad does not return"):
            await watch


async def test_a_callers_function_that_keeps_the_thread_fails_alone_and_the_others_get_a_new_one(release, monkeypatch):
    monkeypatch.setattr(timed_calls, "GRACE_SECONDS", 0.2)

    def hangs(page):
        if page.url.endswith("bad"):
            release.wait()

    async with calling(hangs, 0.3) as (calls, _), asyncio.timeout(30):
        answers = await asyncio.gather(*(calls.run(job(path)) for path in ("1bad", "good", "2bad", "good")))
    assert [bool(detail(each)) for each in answers] == [True, False, True, False]


async def test_time_in_which_a_processor_keeps_the_gil_is_charged_in_full():
    stop = threading.Event()
    began = time.thread_time()
    sum(range(10**6))
    count = int(10**6 * 0.25 / (time.thread_time() - began))

    def busy(page):
        while not stop.is_set():
            sum(range(count))  # A quarter of a second in C.

    async with calling(busy, 1) as (calls, _):
        calls._max_sample = 0  # Every gap between samples is a long one.
        try:
            assert "did not return" in detail(await asyncio.wait_for(calls.run(job("bad")), 30))
        finally:
            stop.set()


async def test_a_call_is_not_charged_for_a_time_in_which_the_whole_process_stood_still():
    async def waits(page):
        await asyncio.to_thread(go.wait)

    go = threading.Event()
    async with calling(waits, 1) as (calls, _):
        call = asyncio.create_task(calls.run(job("good")))
        await asyncio.sleep(0.15)
        ctypes.PyDLL(None).usleep(1_500_000)  # PyDLL keeps the GIL.
        await asyncio.sleep(0.01)
        go.set()
        assert detail(await call) is None


def test_work_in_a_thread_that_never_ends_does_not_keep_the_process_from_ending():
    program = """if True:
        import asyncio, time
        from tests.processors.test_timed_calls import calling, detail, job

        async def main():
            async with calling(lambda _: asyncio.to_thread(time.sleep, 600), 0.2) as (calls, _):
                print(detail(await calls.run(job("bad"))))
                await asyncio.sleep(0.1)

        asyncio.run(main())
    """
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=30, check=True)
    assert "did not return" in ended.stdout
