"""Outages, raised limits, stray records and pruning, through the commands and on real Kafka."""

import asyncio
import json

from crawlpipe.kafka.cluster import Cluster
from tests.support.processes import eventually
from tests.support.web import page, status, text


def chain(length):
    return {f"/{n}": page(f"/{n + 1}") for n in range(length)} | {f"/{length}": page()}


def state_keys(installation, topic):
    latest = {each.key.decode(): each.value for each in installation.records(topic)}
    return [key for key, value in latest.items() if value]


def test_a_server_that_stops_for_a_while_loses_no_page_and_status_says_why(running, web):
    site = web.site({"/": page(*map(str, range(40)))})
    site.fallback = lambda _: status(200, "Connection: close")
    settings = "--set=politeness.delay=0.1", "--set=retry.backoff=0.2", "--set=retry.attempts=2"
    running.run("seed", site.url(), "--name", "outage", *settings)
    eventually(lambda: len(site.paths) > 3)
    with web.stopped(site):
        eventually(lambda: "which has been down for" in running.run("status", "outage").stdout)
        assert "has been down since" in running.run("explain", site.url("/39")).stdout
    eventually(lambda: running.json("status", "outage")["crawls"][0]["state"] == "finished")
    assert [row["reason"] for row in running.lines("export", "outage")] == ["http_200"] * 41
    assert running.json("audit", "outage")["breaches"] == 0


def test_the_closing_lines_name_each_limit_and_raising_it_goes_on(running, web):
    site = web.site(chain(6) | {"/0": page("/1", "/large", "/other"), "/large": text("x" * 5000), "/other": page()})

    def crawl(*settings):
        return running.run("crawl", "--name", "cut", *(f"--set={each}" for each in settings), *seeds).stdout

    seeds = [site.url("/0")]
    first = crawl("politeness.delay=0", "scope.max_depth=1", "scope.max_pages=3", "fetch.max_bytes=1000")
    assert "scope.max_depth left the links of 1 page unfollowed" in first
    assert "scope.max_pages left 1 page unfetched" in first
    assert "fetch.max_bytes cut the body of 1 page" in first

    seeds = []
    last = crawl("scope.max_depth=10", "scope.max_pages=100", "fetch.max_bytes=1MB")
    assert last.startswith("cut: finished, 9 pages")
    assert "Raise it" not in last
    for latest in ((), ("--latest",)):
        rows = running.lines("export", "cut", *latest)
        assert sorted((row["url"], row["reason"], row["truncated"]) for row in rows) == [
            (site.url(path), "http_200", False) for path in sorted(site.routes)
        ]
    events = [each["event"] for each in running.values("events", "cut")]
    assert events == ["started", "finished", "started", "finished"]


def test_a_requeued_page_gets_the_meta_that_is_stored_once(running, web):
    site, meta = web.site({"/": page("/a"), "/a": [status(404), page()]}), {"note": "x" * 500}
    (running.folder / "meta.jsonl").write_text(json.dumps({"url": site.url(), "meta": meta}))
    running.crawl("meta", "--seeds", "meta.jsonl")
    running.run("requeue", "meta", "--group", "failure", "--wait")
    rows = running.lines("export", "meta", "--latest")
    assert [(row["reason"], row["meta"]) for row in rows] == [("http_200", meta)] * 2


def test_force_lifts_a_servers_hold_and_audit_shows_who_did(running, web):
    site = web.site({"/": status(429, "Retry-After: 31536000"), "/later": page()})
    running.crawl("held", site.url())
    assert "--clear --force lifts it" in running.run("host", site.url()).stdout
    assert "needs --clear" in running.run("host", site.url(), "--force", code=2).stderr
    running.run("host", site.url(), "--clear", "--force")
    assert running.crawl("lifted", site.url("/later"))["totals"]["successful"] == {"http_200": 1}
    assert "an operator lifted a hold" in running.run("audit", "--host", site.url()).stdout


def test_stray_records_on_the_state_topics_are_rejected_and_break_nothing(installation, web):
    site = web.site(chain(3))
    with installation.started("worker", "--data", "first"):
        installation.crawl("strays", site.url("/0"), "--depth", 1)
    strays = [
        ("frontier", b"strays 0 url stray", b"hello"),
        ("frontier", b"\xff", b"{}"),
        ("hosts", site.address.encode(), b'{"type": "other"}'),
        ("hosts", site.origin.encode(), b'{"type": "politeness"}'),
        ("progress", b"0 tally x", b"[]"),
    ]

    async def send():
        cluster = Cluster(installation.broker, installation.prefix)
        async with cluster.producer() as producer:
            sent = [(each, number) for each in strays for number in (0, 1)]
            return [await producer.send_and_wait(cluster.topic(t), value, key, n) for (t, key, value), n in sent]

    places = {
        (each.topic.removeprefix(installation.prefix), each.partition, each.offset) for each in asyncio.run(send())
    }
    with installation.started("worker", "--data", "second"):
        assert installation.crawl("strays", site.url("/0"), "--depth", 5)["totals"]["successful"] == {"http_200": 4}
    rejected = {tuple(each["source"].values()) for each in installation.values("rejected")}
    assert rejected == {place for place in places if place[0] != "progress"}
    warnings = installation.run("audit").stderr
    assert any(f"Offset {at} of partition {n} of hosts" in warnings for topic, n, at in places if topic == "hosts")
    assert sum(row["reason"] == "http_200" for row in installation.lines("export", "strays", "--latest")) == 4
    assert "It ended in successful" in installation.run("explain", site.url("/1")).stdout
    assert installation.json("host", site.url())["requests"]


def test_a_repeating_seed_exports_every_round_and_blocks_no_prune(installation, web):
    site = web.site({"/": page()})
    (installation.folder / "every.jsonl").write_text(json.dumps({"url": site.url(), "every": 1}))
    with installation.started("worker"):
        installation.run("seed", "--seeds", "every.jsonl", "--name", "feed", "--set", "politeness.delay=0")
        eventually(lambda: len(site.paths) >= 6)
        installation.run("pause", "feed")
        eventually(lambda: installation.json("status", "feed")["crawls"][0]["done"] == len(site.paths))
    assert len({row["id"] for row in installation.lines("export", "feed")}) == len(site.paths)
    assert sum(key.startswith("feed ") for key in state_keys(installation, "frontier")) == 3
    report = installation.json("prune", "--before", "end")
    assert (report["kept_for"], installation.records("successful")) == ([], [])


def test_prune_deletes_the_last_record_of_a_forgotten_crawl_and_its_name_can_be_used_again(installation, web):
    site = web.site(chain(1))

    def traces():
        return [
            key
            for topic in ("frontier", "hosts", "progress")
            for key in state_keys(installation, topic)
            if "gone" in key
        ]

    with installation.started("worker"):
        installation.crawl("gone", site.url("/0"))
        installation.run("forget", "gone")
        eventually(lambda: not traces())
        installation.run("prune", "--before", "1h")
        assert "gone" in state_keys(installation, "crawls")
        eventually(lambda: not installation.json("prune", "--before", "end")["kept_for"])
        assert "gone" not in state_keys(installation, "crawls")
        assert installation.crawl("gone", site.url("/0"))["totals"]["successful"] == {"http_200": 2}
