import asyncio
from types import SimpleNamespace

import pytest

from crawlpipe.agents.fetch import response_batcher as module
from crawlpipe.agents.fetch.response_batcher import BYTES_PER_PARTITION, ResponseBatcher
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.orders import Lineage, Order
from crawlpipe.model.responses import Response
from crawlpipe.model.turns import Turn

URL = "http://a.example/"


class Writes(list):
    limit = 10_000_000

    async def publish(self, messages):
        self.append(messages)


def response(delay):
    order = Order("id", "crawl", URL, "a.example", Lineage(URL))
    return Response(Turn(order, "key", "ticket", delay=delay), 0.0, Exchange(URL, 0.0, 0.0, status=200))


async def settle():
    for _ in range(20):
        await asyncio.sleep(0)


@pytest.fixture
async def running_batcher(monkeypatch):
    """No wait ends by its time."""
    monkeypatch.setattr(module, "MAX_LINGER_SECONDS", 3600)
    monkeypatch.setattr(module, "EXTRA_LINGER_SECONDS", 3600)
    batcher = ResponseBatcher(writes := Writes())
    task = asyncio.create_task(batcher.run())
    yield batcher, writes
    task.cancel()


async def test_responses_wait_for_those_under_way_and_are_spread_over_partitions(running_batcher):
    batcher, writes = running_batcher
    for _ in range(4):
        batcher.put(response(0), b"x" * BYTES_PER_PARTITION)
        await settle()
    assert writes == []
    batcher.nothing_running.set()
    await batcher.flushed()
    (messages,) = writes
    assert [message.route - messages[0].route for message in messages] == [0, 0, 1, 1]


async def test_a_response_from_a_host_with_a_long_delay_waits_for_an_urgent_one(running_batcher):
    batcher, writes = running_batcher
    batcher.nothing_running.set()
    batcher.put(response(0.5), b"")
    await settle()
    assert writes == []
    batcher.put(response(0), b"")
    await batcher.flushed()
    assert list(map(len, writes)) == [2]


async def test_a_backlog_is_written_in_order_and_in_parts_of_bounded_size(running_batcher):
    batcher, writes = running_batcher
    for number in range(5):
        batcher.put(response(0), bytes([number]) * (module.MAX_WRITE_BYTES // 2))
    batcher.nothing_running.set()
    await batcher.flushed()
    assert [[message.value[-1] for message in messages] for messages in writes] == [[0, 1], [2, 3], [4]]


async def test_a_write_that_kafka_does_not_acknowledge_is_timed(running_batcher, monkeypatch):
    (batcher, writes), acknowledged, now = running_batcher, asyncio.Event(), 100.0
    monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now))
    writes.publish = lambda _: acknowledged.wait()
    batcher.nothing_running.set()
    batcher.put(response(0), b"")
    await settle()
    now = 130.0
    assert (batcher.stalled_seconds, batcher.write_seconds) == (30, 0)
    acknowledged.set()
    await batcher.flushed()
    assert (batcher.stalled_seconds, batcher.write_seconds) == (0, 30)
