"""The real client and the real batcher, with a producer that acknowledges when the test lets it."""

import asyncio
import contextlib
import gzip
import itertools
import random
import shutil
import time
from pathlib import Path

import pytest

from crawlpipe.agents.fetch.response_batcher import ResponseBatcher
from crawlpipe.http_client import byte_budget
from crawlpipe.http_client.body_buffer import MIN_SPOOLED_BYTES
from crawlpipe.http_client.client import HttpClient
from crawlpipe.model.orders import Lineage, Order
from crawlpipe.model.responses import Response, decode_response
from crawlpipe.model.turns import Turn
from crawlpipe.model.worker_settings import NetworkSettings
from tests.http_client.test_connection import until
from tests.support.fetching import LOOPS, request
from tests.support.web import FRAMINGS, NETWORK, Reply, Web, ca_file, framed, text

BUDGET = 4_000_000
BODY = random.Random(1).randbytes(900_000)


class Worker:
    limit = 2**30

    def __init__(self, folder):
        self.folder, self.disk_is_full, self.written, self.returned = folder, False, [], 0
        network = NetworkSettings(allow=(NETWORK,), ca_file=ca_file(folder), max_bytes_in_flight=BUDGET)
        self.http = HttpClient(network, {}, folder, lambda: self.disk_is_full)
        self.batcher, self.broker_answers, self._tasks = ResponseBatcher(self), asyncio.Event(), []

    async def __aenter__(self):
        self._tasks.append(asyncio.create_task(self.batcher.run()))
        return self

    async def __aexit__(self, *_):
        for task in self._tasks:
            task.cancel()
        await asyncio.wait(self._tasks)
        await self.http.__aexit__()

    async def publish(self, messages):
        await self.broker_answers.wait()
        self.written += [decode_response(message.value) for message in messages]

    def start(self, url, timeout=3600):
        async def turn():
            exchange, body = await self.http.send(request(url, timeout=timeout, max_bytes=10_000_000))
            self.returned += len(body)
            order = Order("id", "crawl", url, "host", Lineage(url))
            self.batcher.put(Response(Turn(order, "key", "ticket"), 0.0, exchange), body)

        self._tasks.append(asyncio.create_task(turn()))
        return self._tasks[-1]

    async def bodies(self, count):
        """Lets the broker answer, and returns that many bodies, none of which has a fault."""
        self.broker_answers.set()
        await until(lambda: len(self.written) == count)
        assert not any(response.exchange.fault or response.exchange.truncated for response, _ in self.written)
        return [body for _, body in self.written]

    @property
    def spooled(self):
        """The sizes of the open files in the folder."""
        sizes = []
        for link in Path("/proc/self/fd").iterdir():
            with contextlib.suppress(OSError):
                if link.readlink().is_relative_to(self.folder):
                    sizes.append(link.stat().st_size)
        return sizes

    @property
    def in_memory(self):
        return self.http.budget.receiving.held + self.returned - sum(len(body) for _, body in self.written)


@pytest.fixture
def web():
    with Web() as running:
        yield running


@pytest.fixture
async def worker(tmp_path):
    async with Worker(tmp_path) as running:
        yield running


async def all_received(worker, site, count):
    """The client closes each connection when it has the whole body, and then waits for room."""
    await until(lambda: len(site.requests) == count and not site.open_connections)
    await until(lambda: worker.http.budget.receiving.held + sum(worker.spooled) + worker.returned == count * len(BODY))


@LOOPS
@pytest.mark.parametrize("framing", FRAMINGS)
def test_bodies_stay_within_the_budget_while_kafka_is_silent_and_then_are_whole(web, tmp_path, run, framing):
    site = web.secure_site({"/": framed(BODY, framing, notify=False)})

    async def crawl():
        async with Worker(tmp_path) as worker:
            for _ in range(20):
                worker.start(site.url())
            await all_received(worker, site, 20)
            assert worker.in_memory <= BUDGET
            assert await worker.bodies(20) == [BODY] * 20
            assert (worker.in_memory, worker.spooled) == (0, [])

    run(crawl())


async def test_waiting_for_room_is_no_part_of_a_request(web, worker):
    site = web.site({"/": framed(BODY, "closed")})
    await worker.start(site.url())
    started, waiting = time.time(), worker.start(site.url(), timeout=2)
    await asyncio.sleep(2.1)
    assert not waiting.done()
    assert await worker.bodies(2) == [BODY] * 2
    assert worker.written[1][0].exchange.ended < started + 2.05 and len(site.requests) == 2


async def test_bodies_larger_than_the_budget_pass_one_at_a_time(web, worker):
    site = web.site({"/": framed(BODY * 6, "closed")})
    turns = [worker.start(site.url()) for _ in range(3)]
    await until(lambda: worker.returned + sum(worker.spooled) > 18 * len(BODY) - 2 * MIN_SPOOLED_BYTES)
    await until(lambda: worker.returned)
    assert sum(turn.done() for turn in turns) == 1
    assert await worker.bodies(3) == [BODY * 6] * 3


async def test_a_transfer_coding_is_decoded_only_when_there_is_room(web, worker):
    site = web.site({"/": framed(gzip.compress(bytes(3_000_000)), "closed", "Transfer-Encoding: gzip")})
    for _ in range(5):
        worker.start(site.url())
    await until(lambda: worker.returned and len(site.requests) == 5 and not site.open_connections)
    await asyncio.sleep(0.1)
    assert worker.returned == 3_000_000
    assert await worker.bodies(5) == [bytes(3_000_000)] * 5


async def test_servers_that_stall_hold_up_no_other_body(web, worker):
    stalling = web.site({"/": Reply(b"HTTP/1.1 200 OK\r\nContent-Length: 9000000\r\n\r\n" + BODY, drip=b"")})
    other = web.site({"/small": text("small"), "/large": text(BODY * 2)})
    stalled = [worker.start(stalling.url()) for _ in range(10)]
    await until(lambda: worker.in_memory + sum(worker.spooled) == 10 * len(BODY))
    await worker.start(other.url("/small"))
    await worker.start(other.url("/large"))
    assert await worker.bodies(2) == [b"small", BODY * 2]
    assert not worker.batcher.full and not any(turn.done() for turn in stalled)


async def test_a_small_page_does_not_queue_behind_large_bodies(web, worker):
    large, small = web.site({"/": framed(BODY, "sized")}), web.site({"/": text("small")})
    for _ in range(5):
        worker.start(large.url())
    await all_received(worker, large, 5)
    assert not worker.batcher.full
    await asyncio.wait_for(worker.start(small.url()), 20)
    assert (await worker.bodies(6)).index(b"small") == 1


async def test_no_request_should_start_while_small_pages_wait_for_kafka(web, worker):
    site = web.site({"/": text(BODY[:30_000])})
    for _ in range(40):
        worker.start(site.url())
    await until(lambda: worker.batcher.full)
    assert worker.returned <= BUDGET // 4
    await worker.bodies(40)
    assert not worker.batcher.full


async def test_cancelled_requests_give_back_their_memory_files_and_places(web, worker):
    whole = web.site({"/": framed(BODY, "sized")})
    stalling = web.site({"/": Reply(b"HTTP/1.1 200 OK\r\n\r\n" + BODY, drip=b"")})
    await worker.start(whole.url())
    turns = [worker.start(site.url()) for site in [whole, stalling] * 4]
    await until(lambda: worker.in_memory + sum(worker.spooled) == 9 * len(BODY))
    assert worker.spooled
    for turn in turns:
        turn.cancel()
    await asyncio.wait(turns)
    assert (worker.http.budget.receiving.held, worker.spooled) == (0, [])
    worker.start(whole.url())
    assert await worker.bodies(2) == [BODY] * 2


@pytest.mark.parametrize("good_writes", [0, 2])
async def test_a_disk_without_room_loses_nothing(web, worker, monkeypatch, caplog, good_writes):
    free = itertools.chain([2**40] * good_writes, itertools.repeat(2**20))
    monkeypatch.setattr(shutil, "disk_usage", lambda _: (2**41, 0, next(free)))
    worker.start(web.site({"/": framed(BODY * 6, "chunked")}).url())
    assert await worker.bodies(1) == [BODY * 6]
    assert caplog.text.count("cannot take them. Only 1 MiB are free.") == 1


async def test_large_bodies_wait_while_the_local_brokers_disk_is_full(web, worker, monkeypatch, caplog):
    monkeypatch.setattr(byte_budget, "DISK_CHECK_SECONDS", 0.01)
    site, worker.disk_is_full = web.site({"/": text(BODY)}), True
    turn = worker.start(site.url())
    await until(lambda: "Large responses wait" in caplog.text)
    await asyncio.sleep(0.05)
    assert not turn.done()
    worker.disk_is_full = False
    assert await worker.bodies(1) == [BODY]
