"""Connections to the broker that go silent, or are slow."""

import asyncio
import os
import subprocess

import pytest

from crawlpipe.kafka import aiokafka_patches, connection
from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.admin.topic_layout import apply_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.crawl_table import crawl_message
from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.kafka.pipeline import open_pipeline
from crawlpipe.kafka.produce import producer
from crawlpipe.kafka.produce.checkpoint_writer import open_checkpoint_writer
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.messages import Message
from crawlpipe.model.worker_settings import KafkaSettings
from crawlpipe.topology import ADMIT
from tests.support.commands import Installation
from tests.support.links import linked_broker
from tests.support.processes import eventually
from tests.support.web import page

pytestmark = pytest.mark.kafka


@pytest.fixture(scope="module")
def linked(tmp_path_factory):
    with linked_broker(tmp_path_factory.mktemp("linked")) as pair:
        yield pair


@pytest.fixture
def link(linked):
    return linked[1]


@pytest.fixture
async def pipeline(link, prefix, monkeypatch):
    """Its connections go through the link, and allow 2 s of silence."""
    cluster = Cluster(link.address, prefix, KafkaSettings(partitions=1))
    async with open_pipeline(cluster, (await apply_topics(cluster))[0]) as pipeline:
        monkeypatch.setattr(connection, "MAX_SILENT_SECONDS", 2.0)
        monkeypatch.setattr(connection, "CHECK_SECONDS", 0.1)
        yield pipeline


async def test_each_kind_of_client_gets_past_silence(pipeline, link, caplog):
    async def use_all(name):
        await writer.write({("hosts", name): b"{}"})
        await pipeline.producer.publish([crawl_message(Crawl(name))])
        await pipeline.crawls.wait_until(lambda: name in pipeline.crawls.crawls)
        assert await pipeline.offsets.committed(ADMIT) == {0: 0}
        assert await live_workers(pipeline.cluster, [ADMIT]) == {}
        return await pipeline.offsets.high_watermarks("crawls")

    async with asyncio.timeout(60), TaskGroup() as tasks, open_checkpoint_writer(pipeline, 0) as writer:
        await pipeline.follow_tables(tasks)
        assert await tasks.watch(use_all("before")) == {0: 1}
        assert link.silence() >= 8
        assert await tasks.watch(use_all("after")) == {0: 2}
    assert f"The broker at {link.address} has been silent for" in caplog.text


async def test_a_caller_that_gives_up_first_does_not_keep_a_silent_connection(pipeline, link):
    await pipeline.offsets.ends("seeds")
    link.silence()
    async with asyncio.timeout(30):
        while isinstance(ends := await briefly(pipeline.offsets.ends("seeds")), TimeoutError):
            pass
    assert ends == {0: 0}


async def briefly(work):
    return (await asyncio.gather(asyncio.wait_for(work, 1), return_exceptions=True))[0]


async def test_a_write_whose_answer_was_lost_is_stored_once(pipeline, link):
    await pipeline.producer.publish([Message("seeds", "", b"first", 0)])
    with link.slowed(latency=0.5):
        write = asyncio.create_task(pipeline.producer.publish([Message("seeds", "", b"second", 0)]))
        await asyncio.sleep(0.75)
        link.silence()
    assert await asyncio.wait_for(write, 30) == [(0, 1)]
    assert await pipeline.offsets.ends("seeds") == {0: 2}


async def test_a_producer_that_is_closed_during_a_silence_leaves_nothing_running(pipeline, link):
    async with pipeline.cluster.producer() as client:
        await client.send_and_wait(pipeline.cluster.topic("seeds"), b"first")
        link.silence()
        await client.send(pipeline.cluster.topic("seeds"), b"second")
    await asyncio.to_thread(eventually, lambda: client._sender.sender_task.done() and not client.client._sync_task, 30)
    assert await pipeline.offsets.ends("seeds") == {0: 1}


async def test_a_transfer_may_take_longer_than_a_silence_and_a_slow_write_is_logged(
    pipeline, link, caplog, monkeypatch
):
    monkeypatch.setattr(producer, "WARN_AFTER_SECONDS", 1.0)
    value = os.urandom(2_000_000)
    with link.slowed(rate=500_000):
        async with asyncio.timeout(60):
            await pipeline.producer.publish([Message("fetched", "", value, 0)])
            read = [
                each async for records in read_range(pipeline.cluster, "fetched", {0: 0}, {0: 1}) for each in records
            ]
    assert [each.value for each in read] == [value]
    assert f"bytes for {pipeline.cluster.topic('fetched')} in 2 s: still trying" in caplog.text


def test_a_worker_and_a_waiting_command_go_on_after_silence(link, prefix, tmp_path, web):
    paths = [f"/{n}" for n in range(20)]
    site = web.site({"/": page(*paths)} | dict.fromkeys(paths, page()))
    installation, log = Installation(tmp_path, link.address, prefix), tmp_path / "worker.log"
    asyncio.run(apply_topics(Cluster(link.address, prefix, KafkaSettings(partitions=2))))
    seed = "seed", site.url(), "--wait", "--set", "politeness.delay=0.2"
    with (
        log.open("w") as output,
        installation.started("worker", stderr=output) as worker,
        installation.started(*seed, stderr=subprocess.DEVNULL) as waiting,
    ):
        eventually(lambda: len(site.paths) > 3)
        link.silence()
        assert waiting.wait(60) == 0
        assert worker.poll() is None
    assert set(site.paths) == {"/", *paths}
    assert "has been silent for" in log.read_text()


async def test_a_broker_that_stays_away_is_logged_and_waited_for(pipeline, linked, caplog, monkeypatch):
    monkeypatch.setattr(aiokafka_patches, "WARN_AFTER_SECONDS", 0.5)
    broker, link = linked
    await asyncio.to_thread(broker.stop)
    ends = asyncio.create_task(pipeline.offsets.ends("seeds"))
    try:
        await asyncio.to_thread(eventually, lambda: f"No broker of {link.address} can be reached" in caplog.text)
    finally:
        await asyncio.to_thread(broker.start)
    assert await asyncio.wait_for(ends, 60) == {0: 0}
