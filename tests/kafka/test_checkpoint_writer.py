import asyncio

import pytest
from aiokafka.errors import KafkaError, ProducerFenced

from crawlpipe.kafka.produce.checkpoint_writer import open_checkpoint_writer
from crawlpipe.kafka.produce.producer import KafkaProducer
from tests.support.processes import eventually
from tests.support.web import page


def test_a_new_owner_fences_the_last_one(installation):
    async def both_write(pipeline):
        async with open_checkpoint_writer(pipeline, 0) as last:
            await last.write({("hosts", "before"): b"{}"})
            async with open_checkpoint_writer(pipeline, 0) as new:
                with pytest.raises(KafkaError):
                    await last.write({("hosts", "fenced"): b"{}"})
                await new.write({("hosts", "after"): b"{}"})

    installation.using(both_write)
    assert [record.key for record in installation.records("hosts")] == [b"before", b"after"]


def test_fencing_between_two_steps_of_a_write_is_reported_as_fencing(installation, monkeypatch):
    send = KafkaProducer._send

    async def send_slowly(*arguments):
        delivery = await send(*arguments)
        await asyncio.wait([delivery])
        return delivery

    async def write_fenced(pipeline):
        async with open_checkpoint_writer(pipeline, 0) as last, open_checkpoint_writer(pipeline, 0):
            for _ in ("between two batches", "before the transaction"):
                with pytest.raises(ProducerFenced):
                    await last.write({("hosts", "a"): b"{}", ("progress", "b"): b"{}"})

    monkeypatch.setattr(KafkaProducer, "_send", send_slowly)
    installation.using(write_fenced)


def test_an_owner_that_a_stale_worker_fences_takes_its_partition_back(installation, web):
    site = web.site({f"/{n}": page(f"/{n + 1}") for n in range(19)} | {"/19": page()})

    async def fence_all(pipeline):
        for partition in range(2):
            async with open_checkpoint_writer(pipeline, partition):
                pass

    with installation.started("worker") as worker:
        installation.run("seed", site.url("/0"), "--name", "news", "--set", "politeness.delay=0.1")
        eventually(lambda: site.paths)
        installation.using(fence_all)
        assert installation.crawl("news", site.url("/0"))["totals"]["successful"] == {"http_200": 20}
        assert worker.poll() is None
    assert len(site.paths) <= 21  # The one request that may have been open.
