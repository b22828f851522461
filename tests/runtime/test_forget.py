"""Which seeds a `forget` covers. `admitted` reads all of `seeds`, as a group that has lost its offsets does."""

import asyncio
import json
import time
from functools import partial

from crawlpipe.agents.admit import admit_seeds
from crawlpipe.agents.templates import begin_crawls
from crawlpipe.kafka.admin.topic_layout import apply_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.crawl_table import crawl_message
from crawlpipe.model.crawls import Crawl, ForgottenSeeds, SeedsTopic
from crawlpipe.model.messages import event_message
from crawlpipe.model.orders import derive_id
from crawlpipe.model.seeds import Seed
from crawlpipe.model.worker_settings import KafkaSettings
from crawlpipe.runtime.control.forget import forget_crawls
from crawlpipe.runtime.control.submit import submit_seeds
from crawlpipe.runtime.control.update_crawl import store_settings
from crawlpipe.runtime.control.upgrade import upgrade_crawls
from tests.support.topics import MemoryLog
from tests.support.web import page

LONG_AGO = 1.0


def produce(installation, url, at=None):
    """Sends a seed of the crawl `c` as a user's own producer would."""

    async def send(pipeline):
        value, stamp = json.dumps({"url": url, "crawl": "c"}).encode(), at and int(at * 1000)
        async with pipeline.cluster.producer() as producer:
            await producer.send_and_wait(pipeline.cluster.topic("seeds"), value, partition=0, timestamp_ms=stamp)

    installation.using(send)


def admitted(installation):
    log, records = MemoryLog(1, 950_000), installation.records("seeds")
    installation.using(lambda pipeline: admit_seeds(records, log, pipeline.crawls, partial(begin_crawls, pipeline)))
    return [json.loads(record.value) for record in log.topics["orders"][0]]


def admitted_urls(installation):
    return sorted(order["url"] for order in admitted(installation))


def forget(installation):
    installation.using(lambda pipeline: forget_crawls(pipeline, ["c"]))


def recreate_seeds(installation):
    async def recreate(pipeline):
        async with pipeline.cluster.admin() as admin, asyncio.timeout(60):
            await admin.delete_topics([name := pipeline.cluster.topic("seeds")])
            while name in await admin.list_topics():
                await asyncio.sleep(0.1)
        await apply_topics(Cluster(installation.broker, installation.prefix, KafkaSettings(partitions=2)))

    installation.using(recreate)


def forget_in_format_1(installation):
    async def write(pipeline):
        await asyncio.sleep(0.01)  # Timestamps are in milliseconds.
        await pipeline.producer.publish(
            [crawl_message(Crawl("c", 1, "forgotten")), event_message("forgotten", "c", time.time())]
        )

    installation.using(write)


def test_forget_covers_the_seeds_before_it_and_none_after_whatever_their_timestamps(installation):
    for at in (LONG_AGO, None, time.time() + 1800):
        produce(installation, "http://old.example/", at)
    forget(installation)
    for at in (LONG_AGO, None, time.time() + 1800):
        produce(installation, "http://new.example/", at)
    assert admitted_urls(installation) == ["http://new.example/"] * 3


def test_forget_covers_what_a_running_command_has_yet_to_send(installation):
    async def work(pipeline):
        crawls = await store_settings(pipeline, ["c"], {})
        await forget_crawls(pipeline, ["c"])
        await submit_seeds(pipeline, [Seed("http://old.example/", "c")], crawls)
        await submit_seeds(pipeline, [Seed("http://new.example/", "c")], await store_settings(pipeline, ["c"], {}))

    installation.using(work)
    assert admitted_urls(installation) == ["http://new.example/"]


def test_a_seed_at_an_old_offset_of_a_recreated_topic_is_not_forgotten(installation):
    produce(installation, "http://a.example/", LONG_AGO)
    forget(installation)
    assert admitted(installation) == []
    recreate_seeds(installation)
    produce(installation, "http://a.example/", LONG_AGO)
    assert admitted_urls(installation) == ["http://a.example/"]


def test_a_seed_at_an_offset_that_the_broker_had_lost_is_not_forgotten():
    seeds, topic = ForgottenSeeds("id", (5,), latest=100.0), SeedsTopic("id")
    assert seeds.covers(topic, (0, 4), 99.0)
    assert not seeds.covers(topic, (0, 4), 101.0) and not seeds.covers(topic, (1, 0), 99.0)


def test_a_seeds_id_is_that_of_format_1_until_the_topic_is_recreated(installation):
    produce(installation, "http://a.example/", LONG_AGO)
    installation.using(upgrade_crawls)
    (old,) = admitted(installation)
    assert old["id"] == derive_id("c 0", "seed", "at", 0, 0)
    recreate_seeds(installation)
    installation.using(upgrade_crawls)
    produce(installation, "http://a.example/", LONG_AGO)
    (new,) = admitted(installation)
    assert new["id"] != old["id"] and admitted(installation) == [new]


def test_a_crawl_that_was_forgotten_in_format_1_gets_only_later_seeds(installation):
    produce(installation, "http://old.example/")
    forget_in_format_1(installation)
    produce(installation, "http://new.example/1")
    produce(installation, "http://new.example/2", LONG_AGO)
    installation.using(upgrade_crawls)
    produce(installation, "http://new.example/3", LONG_AGO)
    assert admitted_urls(installation) == [f"http://new.example/{number}" for number in (1, 2, 3)]


def test_the_upgrade_trusts_no_other_producers_timestamp_on_a_seed_that_is_unread(installation):
    async def commit_first(pipeline):
        async with pipeline.cluster.consumer(group_id=pipeline.cluster.group("admit")) as consumer:
            consumer.assign([partition := pipeline.cluster.partition("seeds", 0)])
            await consumer.commit({partition: 1})

    produce(installation, "http://old.example/read")
    installation.using(commit_first)
    installation.using(lambda pipeline: submit_seeds(pipeline, [Seed("http://old.example/waiting", "c")]))
    forget_in_format_1(installation)
    produce(installation, "http://new.example/", LONG_AGO)
    installation.using(upgrade_crawls)
    assert admitted_urls(installation) == ["http://new.example/"]


def test_crawl_fresh_skips_waiting_seeds_and_waits_for_its_own_on_a_recreated_topic(installation, web):
    site, brisk = web.site({f"/{name}": page() for name in ("old", "a", "b")}), ("--set", "politeness.delay=0")
    produce(installation, site.url("/old"))
    assert installation.json("crawl", site.url("/a"), "--name", "c", "--fresh", *brisk)["done"] == 1
    recreate_seeds(installation)
    assert installation.json("crawl", site.url("/b"), "--name", "c", "--workers", 1)["done"] == 2
    assert site.paths == ["/a", "/b"]
