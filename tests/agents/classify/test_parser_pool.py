import asyncio
import os
import signal
import time
from functools import partial

import pytest

from crawlpipe.agents.classify import parser_pool
from crawlpipe.agents.classify.parser_main import MAX_KEPT_BYTES, MAX_MEMORY_BYTES
from crawlpipe.agents.classify.parser_pool import TooComplex, running_parsers
from tests.support.handlers import parser_children
from tests.support.processes import ended


async def test_work_that_takes_too_long_ends_with_its_child_and_holds_up_no_other():
    async with parser_children(timeout=1000) as pool:
        pid = await pool.call(os.getpid)
        slow = asyncio.create_task(pool.call(partial(time.sleep, 600)))
        await asyncio.sleep(0)
        assert await pool.call(os.getpid) != pid
        assert not slow.done()
        slow.cancel()
        pid = await pool.call(os.getpid)
        with pytest.raises(TooComplex, match=r"longer than classify\.timeout"):
            await pool.call(partial(time.sleep, 600), spent=999.9)
        assert ended(pid)


async def test_work_that_takes_too_much_memory_or_ends_two_children_is_too_complex():
    async with parser_children() as pool:
        with pytest.raises(TooComplex, match="too much memory"):
            await pool.call(partial(bytes, MAX_MEMORY_BYTES))
        with pytest.raises(TooComplex, match="twice, last with exit code 3"):
            await pool.call(partial(os._exit, 3))


async def test_work_whose_child_is_killed_is_done_by_another():
    async with parser_children() as pool:
        pid = await pool.call(os.getpid)
        os.kill(pid, signal.SIGKILL)
        assert await pool.call(os.getpid) != pid


async def test_time_in_which_the_worker_stood_still_does_not_count():
    async with parser_children(timeout=1.5) as pool:
        pid = await pool.call(os.getpid)
        os.kill(pid, signal.SIGSTOP)
        call = asyncio.create_task(pool.call(os.getpid))
        await asyncio.sleep(0)
        time.sleep(1.6)
        await asyncio.sleep(0.01)
        os.kill(pid, signal.SIGCONT)
        assert await call == pid


async def test_an_idle_child_is_stopped(monkeypatch):
    monkeypatch.setattr(parser_pool, "MAX_IDLE_SECONDS", 0.1)
    async with parser_children() as pool, asyncio.timeout(30):
        pid = await pool.call(os.getpid)
        while not ended(pid):
            await asyncio.sleep(0.02)


async def test_there_is_a_child_for_main_text_on_each_core(monkeypatch):
    monkeypatch.setattr(parser_pool, "usable_cores", lambda: 3)
    async with running_parsers(60) as pool:
        pids = set(await asyncio.gather(*(pool.call_for_text(os.getpid) for _ in range(9))))
    assert (len(pids), all(map(ended, pids))) == (3, True)


async def test_only_a_child_for_main_text_has_the_libraries_and_is_replaced_only_once_it_has_grown():
    loaded = partial(eval, "'pypdfium2' in __import__('sys').modules")
    grow = partial(exec, f"import sys; sys.kept = b'x' * {MAX_KEPT_BYTES}")
    async with running_parsers(60) as pool:
        assert [await call(loaded) for call in (pool.call, pool.call_for_text)] == [False, True]
        pids = [await pool.call_for_text(work) for work in (os.getpid, os.getpid, grow)]
        assert pids[0] == pids[1] and ended(pids[0])
