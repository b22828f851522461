import json
import logging

import pytest

import crawlpipe
from crawlpipe import Group, Seed
from crawlpipe.model.messages import Message
from tests.support.api import at


def publish(installation, *values, partition=0, crawl="news"):
    fields = {"id": "1", "crawl": crawl, "group": "retry_later", "reason": "timeout"}
    values = [json.dumps(fields | {"url": each}).encode() if isinstance(each, str) else each for each in values]
    messages = [Message("failure", "", value, partition, [("crawl", crawl.encode())]) for value in values]
    installation.using(lambda pipeline: pipeline.producer.publish(messages))


def following(installation, **options):
    return crawlpipe.follow(Group.FAILURE, consumer_group=f"{installation.prefix}mine", **at(installation), **options)


def test_only_what_the_loop_has_handled_is_committed(installation, left_running):
    publish(installation, "a", "b", "c", "d")
    with pytest.raises(ZeroDivisionError):
        for result in following(installation):
            1 / (result.url != "c")
    assert left_running() == []
    assert [each.url for each in following(installation, idle=0)] == ["c", "d"]
    assert list(following(installation, idle=0)) == []


def test_other_crawls_and_stray_records_are_skipped(installation, caplog):
    publish(installation, "a", b"not JSON", None, "b")
    publish(installation, "other", crawl="other", partition=1)
    with caplog.at_level(logging.WARNING, "crawlpipe"):
        assert [each.url for each in following(installation, name="news", idle=0)] == ["a", "b"]
    assert f"Offset 1 of {installation.prefix}failure, partition 0, is skipped" in caplog.text


def test_a_member_that_joins_takes_over_a_partition_and_nothing_is_lost(installation):
    for partition in (0, 1):
        publish(installation, *(f"{partition}-{number}" for number in range(3)), partition=partition)
    first = iter(following(installation, idle=0))
    held = next(first).url
    second = [each.url for each in following(installation, idle=0)]
    rest = [each.url for each in first]
    assert len(second) == 3
    assert sorted(second + rest) == ["0-0", "0-1", "0-2", "1-0", "1-1", "1-2"]  # What was held comes again.
    assert held in second + rest


async def test_submitted_seeds_reach_their_crawls_and_their_results_can_be_followed(web, running):
    site = web.site()
    seeds = [site.url("/a"), Seed(site.url("/b"), meta=[1]), {"url": "no URL", "id": 3}]
    assert (
        await crawlpipe.submit_async(seeds, name="sent", settings={"groups.http_404": "disregard"}, **at(running)) == 3
    )
    assert crawlpipe.submit(Seed(site.url("/c"), crawl="sent"), **at(running)) == 1
    found = {}
    async for result in crawlpipe.follow("disregard", consumer_group="sent", name="sent", **at(running)):
        if result.answers_seed:
            found[result.url] = result.meta
        if len(found) == 3:
            break
    assert found == {site.url("/a"): None, site.url("/b"): [1], site.url("/c"): None}
    for result in crawlpipe.follow("failure", consumer_group="sent-failures", name="sent", **at(running)):
        assert (result.reason, result.seed_id) == ("invalid_url", 3)
        break


def test_one_bad_seed_keeps_all_from_being_sent(installation):
    with pytest.raises(crawlpipe.CrawlpipeError, match="Seed 2 cannot be used"):
        crawlpipe.submit(["https://a.example/", {"link": "https://b.example/"}], **at(installation))
    assert installation.records("seeds") == []
