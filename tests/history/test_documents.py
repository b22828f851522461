"""The `documents` and `changes` views, from records that the tests write."""

import json
import time

import pytest

from crawlpipe.history.export.plan import plan_export
from crawlpipe.history.log.changes_start import changes_start
from crawlpipe.history.log.documents import read_changes, read_documents
from crawlpipe.history.log.filters import ResultFilter
from crawlpipe.history.log.positions import START, parse_position
from crawlpipe.history.log.reader import LogReader
from crawlpipe.model.crawl_summary import summarize
from crawlpipe.model.crawls import Crawl, Pass
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message
from crawlpipe.model.passes import next_pass
from crawlpipe.runtime.control.refresh import start_of_changes
from crawlpipe.runtime.control.update_crawl import store_crawl
from tests.support.memory import World
from tests.support.memory_reader import MemoryReader

DAY = 86_400


def message(url, change, text="", same_as=None, crawl="docs"):
    value = json.dumps({"crawl": crawl, "url": url, "change": change, "main_text": text}).encode()
    headers = [("change", change.encode()), *([] if same_as is None else [("same-as", b"%d" % same_as)])]
    return Message("documents", f"{crawl} {url}", None if change == "removed" else value, 0, headers)


async def read(messages, start=None, compacted=False):
    world = World({})
    await world.log.publish(messages)
    if compacted:
        records = world.log.topics["documents"][0]
        records[:] = sorted({each.key: each for each in records}.values(), key=lambda each: each.place)
    reader = MemoryReader(world)
    batches = read_documents(reader, "docs") if start is None else read_changes(reader, "docs", {0: start})
    return [tuple(row.values())[1:] async for rows in batches for row in rows]


async def test_documents_are_one_crawls_last_values_sorted_by_url():
    first = [message(url, "added", "old") for url in "cba"]
    stray = Message("documents", "docs d", b"no JSON", 0)
    later = [message("b", "removed"), message("c", "changed", "new"), message("a", "removed", crawl="docs2"), stray]
    assert await read(first + later) == [("a", "added", "old"), ("c", "changed", "new")]


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        ([], []),
        ([message("a", "changed", "1"), message("a", "changed", "2")], [("a", "changed", "2")]),
        ([message("b", "added", "1"), message("b", "changed", "2")], [("b", "added", "2")]),
        ([message("a", "removed"), message("a", "added", "back")], [("a", "changed", "back")]),
        ([message("a", "changed", "1"), message("a", "removed")], [("a", "removed")]),
        ([message("b", "added"), message("b", "removed")], [("b", "removed")]),
        ([message("a", "changed", "aliases", same_as=0)], []),
        ([message("b", "added"), message("b", "changed", "aliases", same_as=1)], [("b", "added", "aliases")]),
    ],
)
async def test_changes_have_one_row_for_each_url_that_differs(later, expected):
    assert await read([message("a", "added"), *later], start=1) == expected


async def test_a_change_is_found_though_compaction_has_left_only_a_later_change_of_aliases():
    messages = [message("a", "added"), message("a", "changed", "1"), message("a", "changed", "1", same_as=1)]
    assert await read(messages, start=1, compacted=True) == [("a", "changed", "1")]
    assert await read(messages, start=2, compacted=True) == []
    assert await read(messages, start=0, compacted=True) == [("a", "added", "1")]


@pytest.mark.parametrize(
    ("view", "options", "error"),
    [
        ("changes", {}, "needs --from"),
        ("documents", {"since": START}, "give --view changes"),
        ("pages", {"since": START}, "give --view changes"),
        ("documents", {"latest": True}, "do not apply"),
        ("documents", {"wanted": ResultFilter([Group.FAILURE])}, "do not apply"),
        ("changes", {"since": START, "wanted": ResultFilter(reasons=["http_404"])}, "do not apply"),
        ("documents", {"fields": "url,status"}, "no field 'status'"),
    ],
)
def test_options_that_do_not_apply_are_errors(view, options, error):
    with pytest.raises(UsageError, match=error):
        plan_export("-", view, **options)


def test_a_position_is_refused_if_a_tombstone_after_it_may_have_expired(installation):
    async def refusals(pipeline):
        await pipeline.require("documents")
        async with pipeline.cluster.producer() as producer:
            for partition, age in [(0, 50), (0, 40), (0, 1), (1, 40), (1, 2), (1, 1)]:
                at, topic = int((time.time() - age * DAY) * 1000), pipeline.cluster.topic("documents")
                await producer.send_and_wait(topic, None, b"docs a", partition, at)
        found = {}
        for where in ("start", "end", "30d", "31d", "0:0,1:0", "0:1,1:1", "0:1,1:3", "0:2,1:1", "0:3,1:3", "0:4"):
            try:
                await changes_start(LogReader(pipeline), parse_position(where))
            except CrawlpipeError as error:
                found[where] = str(error)
        return found

    found = installation.using(refusals)
    assert list(found) == ["31d", "0:1,1:1", "0:1,1:3", "0:4"]
    assert "only 30 days" in found["31d"] and "beyond the end" in found["0:4"]
    assert all("afresh" in error for error in found.values())


def test_a_stopped_refresh_whose_changes_are_lost_fails_only_the_next_one(installation):
    async def attempt(pipeline):
        await pipeline.require("documents")
        crawl = await store_crawl(pipeline, Crawl("docs", latest_pass=Pass(1, documents_from=(5,), unreported=True)))
        with pytest.raises(CrawlpipeError, match=r"stopped refresh.*afresh"):
            await start_of_changes(pipeline, crawl)
        return pipeline.crawls.named("docs").latest_pass

    assert next_pass(installation.using(attempt), summarize("docs 0", []), 0.0, [0]).documents_from == (0,)
