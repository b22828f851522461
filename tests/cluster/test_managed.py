"""A cluster that another team runs: TLS, SASL, their topics, no permission to create, and messages of 1 MB."""

import asyncio
import base64
import json
import logging
import random
import ssl
import time
from pathlib import Path

import pytest
from aiokafka.admin import NewTopic

import crawlpipe
from crawlpipe.kafka.admin.feature_topics import FeatureUnavailable
from crawlpipe.kafka.admin.topic_layout import check_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.crawl_table import crawl_message
from crawlpipe.kafka.pipeline import open_pipeline
from crawlpipe.kafka.sasl import token_source
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.messages import Message
from crawlpipe.model.settings import CrawlSettings, OutputSettings
from crawlpipe.model.worker_settings import KafkaSettings, SaslSettings, Secret, TlsSettings
from tests.cluster.brokers import MESSAGE_BYTES, PASSWORD, USER, managed_broker
from tests.support import tokens
from tests.support.api import briskly
from tests.support.commands import BRISK, Installation
from tests.support.operating import page_port, request
from tests.support.processes import eventually
from tests.support.web import html, page, redirect, text

CONFIG = """
kafka:
  tls: {{ca_file: {ca_file}}}
  sasl: {{mechanism: {mechanism}, {credentials}}}
  topics: {{successful: {prefix}their.pages, frontier: {prefix}their.state}}
  group_prefix: {prefix}team-
  partitions: 2
"""
USER_AND_PASSWORD = f'username: {USER}, password: "${{KAFKA_PASSWORD}}"'


@pytest.fixture(scope="module")
def managed(tmp_path_factory):
    with managed_broker(tmp_path_factory.mktemp("managed")) as managed:
        yield managed


@pytest.fixture
def provide(managed, prefix, tmp_path):
    """Does what the other team would do with `topics print`, perhaps leaving something out."""

    def provide(mechanism="PLAIN", name=None, operations=()):
        installation = Installation(tmp_path, managed.address, prefix)
        credentials = "token: issuer.py:token" if mechanism == "OAUTHBEARER" else USER_AND_PASSWORD
        config = CONFIG.format(ca_file=managed.ca_file, mechanism=mechanism, credentials=credentials, prefix=prefix)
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


def test_documents_wait_for_their_topics_and_acls_and_other_crawls_go_on(provide, managed, prefix, web, tmp_path):
    def grant(resource, **changes):
        managed.grant([acl | changes for acl in needs["acls"] if acl["resource"] == resource])

    def refusal():
        return installation.run("set", "other", "output.documents=true", code=1).stderr

    def waits_for(words):
        return eventually(lambda: words in (installation.json("status", "docs")["crawls"][0]["waiting_for"] or ""))

    installation, log = provide(), tmp_path / "log"
    site, other = web.site({"/": page()}), web.site({"/": page()})
    needs, missing = installation.json("topics", "print")["features"]["documents"], f"{prefix}documents is missing"
    with log.open("w") as stderr, installation.started("worker", "--http", 0, stderr=stderr) as worker:
        assert missing in installation.json("topics", "apply")["unavailable"]["documents"]
        installation.run("seed", site.url(), "--name", "docs", "--set", "output.documents=true", code=1)
        asyncio.run(store_documents_crawl(managed, prefix, site.url()))
        waits_for(missing)
        assert installation.crawl("plain", other.url())["done"] == 1
        assert not site.requests

        asyncio.run(create(managed.owners_address, needs["topics"]))
        grant("topic", operations=["Read", "DescribeConfigs"])
        assert f"denies this user Write on the topic {prefix}documents:" in refusal()
        asyncio.run(write_is_refused_before_it_is_sent(managed, prefix))
        grant("topic")
        assert f"denies this user Read on the group {prefix}team-documents:" in refusal()
        grant("group", operations=["Describe"])  # This passes the check, and the group is refused only on joining.
        assert f"denies this user Write on the transactional id {prefix}team-documents-0:" in refusal()
        grant("transactional-id")
        eventually(lambda: site.paths and "go on: Kafka denies this user Read on the group" in log.read_text())
        assert request(page_port(log), "/healthz").status == 200
        grant("group")
        eventually(lambda: [each["workers"] for each in installation.json("status")["agents"]] == [1] * 5)
        assert worker.poll() is None
    assert worker.returncode == 0 and "Traceback" not in log.read_text()
    assert f"{prefix}documents keeps tombstones for 24 h, not 30 d" in installation.run("topics", "check").stdout


async def write_is_refused_before_it_is_sent(managed, prefix):
    """Although the topics have been found. The broker's own refusal would end a worker."""
    tls, sasl = TlsSettings(ca_file=str(managed.ca_file)), SaslSettings("PLAIN", USER, Secret(PASSWORD))
    names = {"successful": f"{prefix}their.pages", "frontier": f"{prefix}their.state"}
    cluster = Cluster(managed.address, prefix, KafkaSettings(tls, sasl, topics=names))
    async with open_pipeline(cluster, await check_topics(cluster)) as pipeline:
        assert await pipeline.has_topics("documents")
        with pytest.raises(FeatureUnavailable, match="denies this user Write"):
            await pipeline.producer.publish([Message("document-updates", "key", b"", 0)])


async def store_documents_crawl(managed, prefix, url):
    """As a user with more rights than the workers' would."""
    crawl = Crawl("docs", settings=CrawlSettings(output=OutputSettings(documents=True)))
    async with Cluster(managed.owners_address).producer() as producer:
        await producer.send_and_wait(f"{prefix}crawls", crawl_message(crawl).value, b"docs")
        await producer.send_and_wait(f"{prefix}seeds", json.dumps({"url": url, "crawl": "docs"}).encode())


def test_a_topic_that_the_user_can_create_but_not_see_is_named(provide, managed, prefix):
    installation = provide()
    managed.grant([{"resource": "topic", "name": prefix, "pattern": "prefixed", "operations": ["Create"]}])
    assert f"denies this user Describe on the topic {prefix}documents:" in installation.run("topics", "apply").stdout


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


def with_token(managed, path):
    sasl = SaslSettings("OAUTHBEARER", token=path)
    return Cluster(managed.address, settings=KafkaSettings(TlsSettings(ca_file=str(managed.ca_file)), sasl))


@pytest.fixture
def issuer(tmp_path):
    """Writes a token function with this body, and returns its path. It can see how often it was called."""

    def issuer(body):
        function = f"calls = []\ndef token():\n    calls.append(1)\n    {body}\n"
        (tmp_path / "issuer.py").write_text(f"{Path(tokens.__file__).read_text()}\nimport os\n{function}")
        return f"{tmp_path}/issuer.py:token"

    return issuer


async def test_an_authority_without_key_usage_is_trusted_where_python_is_strict(managed, issuer, monkeypatch):
    def strict_context(**options):  # The default since Python 3.13.
        context = default_context(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    default_context = ssl.create_default_context
    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    with pytest.raises(ssl.SSLCertVerificationError, match="key usage"):
        await asyncio.open_connection(*managed.address.split(":"), ssl=strict_context(cafile=managed.ca_file))
    async with with_token(managed, issuer(f"return unsigned_jwt({USER!r}, 60)")).admin() as admin:
        assert len((await admin.describe_cluster())["brokers"]) == 1


def test_a_crawl_outlives_its_tokens(provide, issuer, web, tmp_path, caplog):
    """The API reads in this process, and its worker is a child process."""
    issuer(f"print(os.getpid(), file=open({str(tmp_path / 'calls')!r}, 'a')); return unsigned_jwt({USER!r}, 2)")
    installation, paths = provide("OAUTHBEARER"), [f"/{n}" for n in range(20)]
    site = web.site({"/": page(*paths)} | dict.fromkeys(paths, page()))
    caplog.set_level(logging.DEBUG, "aiokafka.conn")
    options = briskly(installation, **{"politeness.delay": 0.25})
    results = list(crawlpipe.crawl(site.url(), config=tmp_path / "crawl.yaml", **options))
    assert sorted(result.url for result in results if result.status == 200) == sorted(map(site.url, ["/", *paths]))
    assert sorted(site.paths) == sorted(["/", *paths])
    callers = (tmp_path / "calls").read_text().split()
    assert len(set(callers)) >= 2
    assert min(map(callers.count, callers)) >= 3
    assert "SaslAuthenticateRequest" in caplog.text
    assert "eyJ" not in caplog.text


async def test_a_connection_is_replaced_before_the_broker_ends_its_session(managed, issuer):
    path = issuer(f"return unsigned_jwt({USER!r}, 60 if len(calls) > 1 else 2), 0")
    async with with_token(managed, path).admin() as admin:
        connections, deadline = set(), time.monotonic() + 2.5
        while time.monotonic() < deadline:
            assert (await admin.describe_cluster())["brokers"]  # It has no retry.
            connections |= set(admin._client._conns.values())
            await asyncio.sleep(0.05)
    assert len(connections) > 1


async def test_a_token_that_is_refused_before_its_expiry_is_replaced(managed, issuer, monkeypatch):
    monkeypatch.setattr(token_source, "RETRY_SECONDS", 0)
    path = issuer(f"return unsigned_jwt({USER!r}, 60 if len(calls) > 1 else -30), 900, '', {{'pool': 'a-1'}}")
    async with with_token(managed, path).admin() as admin:
        assert len((await admin.describe_cluster())["brokers"]) == 1


@pytest.mark.parametrize(
    ("body", "sentence"),
    [
        (f"return unsigned_jwt({USER!r}, -30)", r"refuses the token from \S+issuer.py:token \(.*invalid_token"),
        ("return 'hunter2'", r"refuses the token from .*: see kafka\.sasl\.token"),
        ("raise OSError('no credentials')", r"function \S+issuer.py:token raised OSError: no credentials"),
    ],
)
async def test_a_refused_or_missing_token_says_why(managed, issuer, caplog, body, sentence):
    caplog.set_level(logging.DEBUG)
    with pytest.raises(CrawlpipeError, match=sentence) as raised:
        await check_topics(with_token(managed, issuer(body)))
    assert not any(token in f"{raised.value} {caplog.text}" for token in ("eyJ", "hunter2"))
