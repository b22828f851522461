import base64
import random

import pytest

from crawlpipe.agents.documents.records import STATE_TOPIC, crawl_key
from crawlpipe.history.forgotten_crawls import traceless_crawls
from crawlpipe.history.log.expired_records import require_unexpired
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.prune import PrunePlan
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.messages import Message
from crawlpipe.runtime.control.update_crawl import existing_crawl, next_incarnation
from crawlpipe.runtime.control.write_crawls import update_crawls
from tests.cli.conftest import local  # noqa: F401
from tests.support.commands import BRISK
from tests.support.web import page, status, text


def lost_topics(installation, name):
    async def check(pipeline):
        lost, crawl = [], await existing_crawl(pipeline, name)
        for topic in ("seeds", "orders", "fetched"):
            try:
                await require_unexpired(LogReader(pipeline), crawl, topic)
            except CrawlpipeError:
                lost.append(topic)
        return lost

    return installation.using(check)


def test_prune_keeps_what_agents_and_unfinished_crawls_need_and_the_rest_needs_partial(installation, web):
    done = web.site({"/": page("/a"), "/a": page()})
    held = web.site({"/": page("/busy"), "/busy": status(429, "Retry-After: 600")})

    async def until_retry_is_scheduled(pipeline):
        while not any(counts.later for counts in pipeline.progress.summary("held 0").counts):
            await pipeline.progress.refresh()

    with installation.started("worker"):
        installation.crawl("done", done.url())
        installation.run("seed", held.url(), "--name", "held", *BRISK)
        installation.using(until_retry_is_scheduled)
    installation.run("seed", done.url("/waiting"), "--name", "waiting")

    report = installation.json("prune", "--before", "end")
    assert "the unfinished crawl held" in report["kept_for"]
    assert [each.key for each in installation.records("seeds")][-1] == b"waiting"
    assert (lost_topics(installation, "done"), lost_topics(installation, "held")) == (
        ["seeds", "orders", "fetched"],
        [],
    )
    assert [row["url"] for row in installation.lines("export", "held")] == [held.url()]

    (kept := installation.folder / "done.jsonl").write_text("earlier")
    for command in ("export done --out done.jsonl", "audit", "replay done --topic fetched --as again"):
        assert "--partial goes on" in installation.run(*command.split(), code=1).stderr
    assert kept.read_text() == "earlier"
    assert installation.lines("export", "done", "--partial") == []
    assert [each["host"] for each in installation.json("audit", "--partial")["hosts"]] == [held.address]


def test_a_seed_that_no_agent_has_read_is_kept(installation):
    installation.run("seed", "http://a.example/", "--name", "waiting")
    assert installation.json("prune", "--before", "end") == {
        "deleted": {},
        "kept_for": ["the admit agent"],
        "dry_run": False,
    }


@pytest.mark.timeout(400)
def test_on_a_laptop_replay_and_requeue_run_by_themselves_and_prune_frees_the_disk(local, web):  # noqa: F811
    noise = base64.b64encode(random.Random(1).randbytes(2**20))
    site = web.site({"/": page("/big", "/gone"), "/big": text(noise)})

    def segments():
        return sum(each.stat().st_size for each in (local.folder / "crawl-data").rglob("crawl.*/*.log*"))

    local.run("crawl", site.url(), "--name", "news", *BRISK)
    replay = ["replay", "news", "--topic", "fetched", "--as", "check", "--set", "groups.http_404=disregard"]
    assert "Paused" not in local.run(*replay, "--requeue").stderr
    assert (site.paths, segments() > 3 * 2**20) == (["/", "/big", "/gone", "/gone"], True)

    local.run("prune", "--before", "end")
    assert segments() < 2**17
    assert "news: finished, 5 pages" in local.run("requeue", "news", "--reason", "http_404").stderr
    assert site.paths[4:] == ["/gone"]


def test_a_forgotten_name_that_has_had_documents_keeps_its_incarnation(installation):
    async def traceless(pipeline):
        await pipeline.require("documents")
        await update_crawls(pipeline, ["plain", "indexed"], next_incarnation)
        await pipeline.producer.publish([Message(STATE_TOPIC, crawl_key("indexed"), b"{}", 0)])
        return list(await traceless_crawls(LogReader(pipeline), PrunePlan([], [])))

    assert installation.using(traceless) == ["plain"]
