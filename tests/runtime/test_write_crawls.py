"""Commands that change one crawl at once, on real Kafka. Each has connections and tables of its own."""

import asyncio

import pytest

from crawlpipe.kafka.consume.crawl_table import CrawlTable, conditional_message
from crawlpipe.kafka.pipeline import open_pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.runtime.control.forget import forget_crawls
from crawlpipe.runtime.control.update_crawl import pause_crawls, store_settings, update_crawl, with_changes
from crawlpipe.runtime.control.write_crawls import update_crawls

SLOW, SHALLOW = {"politeness": {"delay": 9}}, {"scope": {"max_depth": 1}}
COMMANDS = {
    "slow": lambda pipeline: store_settings(pipeline, ["c"], SLOW),
    "shallow": lambda pipeline: store_settings(pipeline, ["c"], SHALLOW),
    "pause": lambda pipeline: pause_crawls(pipeline, [Crawl("c")]),
    "cancel": lambda pipeline: update_crawl(pipeline, "c", lambda crawl: with_changes(crawl, {}, "cancelled")),
    "forget": lambda pipeline: forget_crawls(pipeline, ["c"]),
    "delete": lambda pipeline: update_crawls(
        pipeline, ["c"], lambda crawl: crawl if crawl.settings.scope.max_depth == 1 else None
    ),
}


def views(installation):
    """The crawls as a later reader sees them: with every record, and after compaction up to each offset."""
    records = installation.records("crawls")
    for end in range(len(records) + 1):
        kept = sorted({each.key: each for each in records[:end]}.values(), key=lambda each: each.place)
        table = CrawlTable(None, None)
        table._apply_batch([*kept, *records[end:]], {0: len(records)})
        yield table.crawls


def facts(crawl):
    return crawl.incarnation, crawl.state, crawl.settings.politeness.delay, crawl.settings.scope.max_depth


@pytest.mark.parametrize(
    ("first", "second", "expected", "events"),
    [
        ("pause", "slow", (0, "paused", 9, 20), ["paused"]),
        ("slow", "pause", (0, "paused", 9, 20), ["paused"]),
        ("shallow", "slow", (0, "running", 9, 1), []),
        ("forget", "slow", (1, "running", 9, 20), ["forgotten"]),
        ("forget", "pause", (1, "forgotten", 0.5, 20), ["forgotten"]),
        ("cancel", "pause", (0, "cancelled", 0.5, 20), ["cancelled"]),
        ("shallow", "delete", (0, "running", 0.5, 1), []),
    ],
)
def test_a_change_made_between_anothers_read_and_write_holds(installation, first, second, expected, events):
    async def race(pipeline):
        await store_settings(pipeline, ["c"], {})
        publish = pipeline.producer.publish

        async def publish_late(messages):
            pipeline.producer.publish = publish
            async with open_pipeline(pipeline.cluster, pipeline.layout) as other:
                await COMMANDS[first](other)
            return await publish(messages)

        pipeline.producer.publish = publish_late
        await COMMANDS[second](pipeline)

    installation.using(race)
    assert {facts(crawls["c"]) for crawls in views(installation)} == {expected}
    assert [each["event"] for each in installation.values("events")] == events


def test_many_commands_at_once_all_hold(installation):
    async def race(pipeline):
        async def set_host(number):
            async with open_pipeline(pipeline.cluster, pipeline.layout) as own:
                await store_settings(own, ["c", f"own{number}"], {"hosts": {f"h{number}.example": {"delay": 1}}})

        await asyncio.gather(*map(set_host, range(6)))

    installation.using(race)
    assert {(len(crawls), len(crawls["c"].settings.hosts)) for crawls in views(installation)} == {(7, 6)}


def test_the_next_write_restores_a_crawl_whose_outdated_writer_died(installation):
    async def work(pipeline):
        await store_settings(pipeline, ["c"], SLOW)
        await pipeline.producer.publish([conditional_message("c", Crawl("c", state="paused"), based_on=0)])
        await store_settings(pipeline, ["other"], {})

    installation.using(work)
    assert {facts(crawls["c"]) for crawls in views(installation)} == {(0, "running", 9, 20)}


def test_thousands_of_crawls_are_changed_in_a_few_writes(installation):
    names, writes = [f"c{number}" for number in range(2000)], []

    async def work(pipeline):
        publish = pipeline.producer.publish
        pipeline.producer.publish = lambda messages: writes.append(len(messages)) or publish(messages)
        paused = await pause_crawls(pipeline, await store_settings(pipeline, names, SLOW))
        await forget_crawls(pipeline, names)
        return len(paused), pipeline.known_crawls()

    assert installation.using(work) == (2000, [])
    assert len(writes) < 10 and len(installation.values("events")) == 4000
