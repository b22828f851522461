"""A cluster that another team runs: TLS, SASL, their topics, no permission to create, and messages of 1 MB."""

import asyncio
import base64
import json
import random

import pytest
from aiokafka.admin import NewTopic

from crawlpipe.kafka.admin.topic_layout import check_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.worker_settings import KafkaSettings, SaslSettings, Secret, TlsSettings
from tests.cluster.brokers import MESSAGE_BYTES, PASSWORD, USER, managed_broker
from tests.support.commands import BRISK, Installation
from tests.support.web import html, page, redirect, text

CONFIG = """
kafka:
  tls: {{ca_file: {ca_file}}}
  sasl: {{mechanism: {mechanism}, username: {user}, password: "${{KAFKA_PASSWORD}}"}}
  topics: {{successful: {prefix}their.pages, frontier: {prefix}their.state}}
  group_prefix: {prefix}team-
  partitions: 2
"""


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    with managed_broker(tmp_path_factory.mktemp("managed")) as managed:
        yield managed


@pytest.fixture
def provide(managed, prefix, tmp_path):
    """Does what the other team would do with `topics print`, perhaps leaving something out."""

    def provide(mechanism="PLAIN", name=None, operations=()):
        installation = Installation(tmp_path, managed.address, prefix)
        config = CONFIG.format(ca_file=managed.ca_file, mechanism=mechanism, user=USER, prefix=prefix)
        (tmp_path / "crawl.yaml").write_text(config)
        installation.env |= {"CRAWLPIPE_CONFIG": "crawl.yaml", "KAFKA_PASSWORD": PASSWORD}
        needs = installation.json("topics", "print")
        asyncio.run(create(managed.owners_address, needs["topics"]))
        for acl in needs["acls"]:
            if name and acl["name"] == prefix + name:
                acl["operations"] = [each for each in acl["operations"] if each not in operations]
        managed.grant(needs["acls"])
        return installation

    return provide


async def create(address, topics):
    """Without a config of its own, a topic has the broker's message limit."""
    policies = [{"cleanup.policy": topic["config"]["cleanup.policy"]} for topic in topics]
    new = [
        NewTopic(each["name"], each["partitions"], 1, topic_configs=own)
        for each, own in zip(topics, policies, strict=True)
    ]
    async with Cluster(address).admin() as admin:
        assert not any(code for _, code, _ in (await admin.create_topics(new)).topic_errors)


def noise(size, seed):
    """Text that hardly compresses: the broker applies its limit to the compressed batch."""
    return base64.urlsafe_b64encode(random.Random(seed).randbytes(size))[:size].decode()


def test_a_crawl_of_large_things_completes_with_only_the_listed_acls(provide, web, tmp_path):
    installation = provide("SCRAM-SHA-512")
    long_links = [f"/private/{noise(4000, n)}" for n in range(500)]
    rules = "".join(f"Disallow: /{noise(90, n)}\n" for n in range(5000))
    site = web.site(
        {
            "/robots.txt": text(f"User-agent: *\nDisallow: /private\n{rules}"),
            "/": page("noise", "moved", "links"),
            "/noise": html(noise(3_000_000, 1)),
            "/moved": redirect(301, "/prose"),
            "/prose": html('<a href="/last">last</a>'.rjust(3_000_000, "\x01")),
            "/links": page(*long_links[:200]),
            "/last": page(*long_links[200:400]),
        }
    )
    with installation.started("worker") as worker:
        totals = installation.crawl("news", site.url())["totals"]
        installation.run("crawl", site.url("/noise"), "--name", "again", "--out", "again.jsonl", *BRISK)
        assert len(installation.json("status")["crawls"]) == 2
        assert worker.poll() is None
    rows = {row["url"]: row for row in installation.lines("export", "news")}
    assert totals["successful"] == {"http_200": 5}
    assert totals["disregard"] == {"redirected": 1, "robots_disallowed": 400}
    assert len(rows) == 406
    for row in rows[site.url("/noise")], json.loads((tmp_path / "again.jsonl").read_text()):
        assert row["truncated"]
        assert MESSAGE_BYTES * 0.9 < len(row["body"]) < MESSAGE_BYTES
        assert noise(3_000_000, 1).startswith(row["body"])


@pytest.mark.parametrize(
    ("name", "operation", "command", "resource"),
    [
        ("their.state", "DescribeConfigs", ["topics", "check"], "topic"),
        ("seeds", "Write", ["seed", "http://127.0.20.1/"], "topic"),
        ("orders", "Read", ["worker"], "topic"),
        ("team-fetch", "Read", ["worker"], "group"),
        ("team-checkpoint-", "Write", ["worker"], "transactional id"),
    ],
)
def test_a_missing_acl_is_named(provide, prefix, name, operation, command, resource):
    stderr = provide(name=name, operations=[operation]).run(*command, code=1).stderr
    assert f"Kafka denies this user {operation} on the {resource} {prefix}{name}" in stderr.splitlines()[-1]
    assert "Traceback" not in stderr


def test_a_topic_that_the_user_can_neither_see_nor_create_is_named(provide, prefix):
    installation = provide(name="events", operations=["Read", "Write", "DescribeConfigs"])
    assert f"The topic {prefix}events is missing or hidden" in installation.run("topics", "apply", code=1).stderr


@pytest.mark.parametrize(
    ("tls", "mechanism", "password", "sentence"),
    [
        ("trusted", "PLAIN", "wrong", "refuses the user crawler or its password"),
        ("trusted", "SCRAM-SHA-512", "wrong", "refuses the user crawler or its password"),
        ("trusted", "SCRAM-SHA-256", PASSWORD, "does not offer SASL SCRAM-SHA-256"),
        ("untrusted", "PLAIN", PASSWORD, "has a certificate that is not trusted"),
        ("trusted", None, None, "hangs up on a client that speaks SSL"),
        (None, None, None, "hangs up on a client that speaks PLAINTEXT"),
    ],
)
async def test_a_refused_connection_says_why(managed, tls, mechanism, password, sentence):
    sasl = SaslSettings(mechanism, USER, Secret(password)) if mechanism else SaslSettings()
    settings = KafkaSettings(TlsSettings(bool(tls), str(managed.ca_file) if tls == "trusted" else None), sasl)
    with pytest.raises(CrawlpipeError, match=sentence):
        await check_topics(Cluster(managed.address, settings=settings))
