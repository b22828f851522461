"""Records that Kafka has deleted before an agent read them, and records that a later release wrote."""

import asyncio

import pytest
from aiokafka.admin import RecordsToDelete

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.format_version import why_too_new
from tests.support.commands import BRISK
from tests.support.processes import eventually
from tests.support.web import page


def expire(installation, topic):
    """What retention does: it moves the start of each partition."""

    async def delete(pipeline):
        ends = await pipeline.offsets.ends(topic)
        async with pipeline.cluster.admin() as admin:
            await admin.delete_records(
                {pipeline.cluster.partition(topic, n): RecordsToDelete(end) for n, end in ends.items()}
            )

    installation.using(delete)


def produce(installation, topic, value, version):
    async def send():
        cluster = Cluster(installation.broker, installation.prefix)
        async with cluster.producer() as producer:
            await producer.send_and_wait(cluster.topic(topic), value, b"key", 0, headers=[("v", version)])

    asyncio.run(send())


@pytest.mark.parametrize(
    ("topic", "stages", "pages"), [("seeds", None, 1), ("orders", "admit", 1), ("fetched", "admit,fetch", 2)]
)
def test_a_gap_stops_the_worker_until_it_is_accepted(installation, web, topic, stages, pages):
    """A lost response costs nothing, since its order is still open."""
    site = web.site({"/first": page(), "/second": page()})
    installation.run("seed", site.url("/first"), "--name", "news", *BRISK)
    if stages:
        with installation.started("worker", "--stages", stages):
            eventually(lambda: installation.records(topic))
    expire(installation, topic)

    message = installation.run("worker", code=1).stderr.splitlines()[-1]
    assert f"of {installation.prefix}{topic} no longer holds offset 0" in message
    assert f"--set kafka.accept_gaps={topic}" in message

    with installation.started("worker", "--set", f"kafka.accept_gaps={topic}"):
        assert installation.crawl("news", site.url("/second"))["totals"]["successful"] == {"http_200": pages}


def test_a_record_of_a_later_format_is_never_read(installation):
    produce(installation, "orders", b"{}", b"3")
    with pytest.raises(CrawlpipeError, match=rf"{installation.prefix}orders cannot be read: it has format 3"):
        installation.records("orders")


def test_a_seed_of_a_later_format_is_rejected_and_stops_nothing(running, web):
    site = web.site({"/later": page(), "/": page()})
    produce(running, "seeds", site.url("/later").encode(), b"3")
    assert running.crawl("after-later-seed", site.url())["done"] == 1
    assert any("it has format 3" in each["why"] for each in running.values("rejected"))
    assert site.paths == ["/"]


@pytest.mark.parametrize("value", [b"1", b"0", b"", None, b"beta", b"9" * 5000])
def test_a_header_that_names_no_later_format_is_ignored(value):
    assert why_too_new([("crawl", b"news"), ("v", value)]) is None
