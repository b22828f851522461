"""The recipes of docs/scraping.md, with the manual's own files and commands, on Django and DokuWiki."""

import gzip
import json
import re
import shlex
from contextlib import ExitStack
from operator import itemgetter
from pathlib import Path
from urllib.parse import quote_plus

import pandas as pd
import pytest
from warcio.archiveiterator import ArchiveIterator

from crawlpipe.kafka.produce.record_batches import partition_of
from crawlpipe.kafka.topic_catalog import topics_of
from crawlpipe.model.groups import Group
from crawlpipe.model.urls import host_of
from tests.docs.reading import code_blocks, invocations
from tests.support.commands import BRISK
from tests.support.django_shop import DjangoShop
from tests.support.dokuwiki import DokuWiki
from tests.support.processes import eventually

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "scraping.md").read_text()
FILES = dict(re.findall(r"[Ii]n `([\w.]+)`[^`]*```\w+\n(.*?)```", MANUAL, re.S))
COMMANDS = [each for block in code_blocks(MANUAL, ["sh"]) for each in invocations(block)]
EXAMPLE = re.compile(r"https://(?:shop|wiki)\.example")


@pytest.fixture
def shop():
    with DjangoShop() as shop:
        yield shop


def recipe(installation, site, *words):
    """Writes the manual's files for the site, and returns its first command that has these words."""
    installation.env["PASSWORD"] = site.password
    for name, text in FILES.items():
        (installation.folder / name).write_text(EXAMPLE.sub(site.origin, text))
    command = [EXAMPLE.sub(site.origin, word) for word in next(each for each in COMMANDS if {*words} <= {*each})]
    return [*command, *BRISK] if command[0] == "crawl" else command


def rows(installation, name, columns):
    path = installation.folder / name
    table = pd.read_parquet(path) if name.endswith(".parquet") else pd.read_csv(path, dtype=str)
    return sorted(table[columns].to_dict("records"), key=itemgetter(*columns))


def expected(found, columns):
    return sorted(({name: row[name] for name in columns} for row in found), key=itemgetter(*columns))


def owner_of(site, installation):
    """Returns the id of the worker's process that has the site's host, once two workers share the partitions."""
    workers = installation.json("status")["workers"]
    owners = {number: each["name"] for each in workers for number in each["partitions"].get("fetch", ())}
    if len(set(owners.values())) == 2:
        return int(owners[partition_of(host_of(site.url()), len(owners))].rpartition("-")[2])
    return None


def test_each_product_is_one_row_though_a_worker_is_killed_and_a_replay_gives_the_same(installation, shop):
    crawl, columns = recipe(installation, shop, "crawl", "shop"), ["sku", "name", "price"]
    with ExitStack() as stack:
        workers = [stack.enter_context(installation.started("worker", "--set", "processors=shop.py")) for _ in "ab"]
        owner = eventually(lambda: owner_of(shop, installation))
        crawling = stack.enter_context(installation.started(*crawl))
        eventually(lambda: len(shop.requests) > 75)
        next(each for each in workers if each.pid == owner).kill()
        assert len(shop.requests) < 150 and crawling.wait(120) == 0
        installation.run(*recipe(installation, shop, "export", "shop"))
        assert rows(installation, "products.csv", columns) == expected(shop.rows, columns)
        assert rows(installation, "products.parquet", columns) == expected(shop.rows, columns)

        replay, requests = recipe(installation, shop, "replay"), len(shop.requests)
        (installation.folder / "shop.py").write_text(FILES["shop.py"].replace('{"price"', '{"cost"'))
        installation.run(*replay)
        installation.run(*recipe(installation, shop, "export", "shop-2"))
    costs = [row | {"cost": row["price"]} for row in shop.rows]
    assert rows(installation, "products.csv", ["sku", "cost"]) == expected(costs, ["sku", "cost"])
    assert len(shop.requests) == requests


def test_the_recipe_is_no_longer_than_the_scrapy_spider_beside_it():
    page = (ROOT / "docs" / "coming-from.md").read_text()
    spider, ours = code_blocks(page, ["python"])
    assert ours == FILES["shop.py"] and ours in (ROOT / "README.md").read_text()
    commands = code_blocks(page, ["sh"])
    assert ours.count("\n") <= spider.count("\n")
    assert len("".join(shlex.split(commands[1]) + ours.split())) <= len("".join(commands[0].split() + spider.split()))


def test_a_cursor_a_search_form_and_a_region_chooser_are_followed_and_audit_sees_every_request(installation, shop):
    columns, all_three = ["name", "price"], ["--set", "processors=api.py,search.py,region.py"]
    commands = {name: recipe(installation, shop, "crawl", name) for name in ("api", "search", "offers")}
    with installation.started("worker", *all_three):
        for name, processor in (("api", "api"), ("search", "search"), ("offers", "region")):
            installation.run(*commands[name], *all_three, "--set", f"use={processor}")
    assert rows(installation, "api.csv", columns) == expected(shop.rows, columns)
    assert rows(installation, "found.csv", columns) == expected(shop.matching("kettle"), columns)
    offers = [json.loads(line) for line in (installation.folder / "offers.jsonl").read_text().splitlines()]
    pages = [(each["url"], each["body"]) for each in offers if each["group"] == "successful"]
    assert sorted(url for url, body in pages if shop.regional[url.removeprefix(shop.origin)] in body) == sorted(
        map(shop.url, shop.regional)
    )
    assert installation.json("audit")["requests"] == len(shop.requests)

    installation.run("export", "search", "--out", "search.warc.gz")
    with (installation.folder / "search.warc.gz").open("rb") as file:
        sent = [
            each.raw_stream.read()
            for each in ArchiveIterator(file)
            if each.http_headers and each.http_headers.protocol == "POST"
        ]
    assert [re.search(rb"page=(\d)", body)[1] for body in sorted(sent, key=lambda body: body[-1])] == [
        b"1",
        b"2",
        b"3",
        b"4",
    ]


@pytest.mark.parametrize(("software", "name"), [(DjangoShop, "members"), (DokuWiki, "wiki")])
def test_every_private_page_is_fetched_though_the_session_ends_and_no_secret_gets_out(installation, software, name):
    with software() as site:
        site.end_sessions_after(4)
        with_logouts = ["--set", "scope.mode=site", "--set", "scope.deny=/products/"] if software is DjangoShop else []
        ended = installation.run(*recipe(installation, site, "crawl", name), *with_logouts)
        installation.run("export", name, "--out", "all.warc.gz")
        audit, pages = installation.json("audit"), (installation.folder / f"{name}.jsonl").read_text()
        results = {each["url"]: each for each in map(json.loads, pages.splitlines())}
        assert [path for path, secret in site.secrets.items() if secret not in results[site.url(path)]["body"]] == []
        failed = {url: each["reason"] for url, each in results.items() if each["group"] == "failure"}
        forbidden = [site.url(site.forbidden_path)] if software is DjangoShop else []
        assert failed == dict.fromkeys(forbidden, "login_refused")
        assert 2 <= site.login_posts <= 2 + len(forbidden)
        assert site.logouts == 0 < installation.json("status", name)["crawls"][0]["dropped"]["logout"]
        assert audit["requests"] == len(site.requests)
        keys = [key.encode() for key in site.session_keys]

    topics = {topic: b"".join(each.value or b"" for each in installation.records(topic)) for topic in topics_of(None)}
    archive = gzip.decompress((installation.folder / "all.warc.gz").read_bytes())
    public = [topics[topic] for topic in ("events", "rejected", *(group.topic for group in Group))]
    shown = b"".join([archive, (ended.stdout + ended.stderr + pages).encode(), *public])
    assert any(key in topics["hosts"] for key in keys) and not any(key in shown for key in keys)
    for spelling in (site.password, quote_plus(site.password), "horse"):
        assert spelling.encode() not in shown + b"".join(topics.values())


@pytest.mark.parametrize(("software", "name"), [(DjangoShop, "members"), (DokuWiki, "wiki")])
def test_a_wrong_password_is_sent_once(installation, software, name):
    with software() as site:
        command = recipe(installation, site, "crawl", name)
        installation.env["PASSWORD"] = "not the password"
        ended = installation.run(*command, *map(site.url, site.secrets), "--fail-on", "failure", code=3)
        results = map(json.loads, (installation.folder / f"{name}.jsonl").read_text().splitlines())
        reasons = [each["reason"] for each in results if each["group"] == "failure"]
        assert (set(reasons), site.login_posts) == ({"login_refused"}, 1) and len(reasons) >= len(site.secrets)
        assert "The site refused the password" in ended.stderr
        if software is DjangoShop:
            installation.env["PASSWORD"] = site.password
            advised = re.search(r"`crawlpipe (requeue .*) FILE`", ended.stderr)[1]
            installation.run(*advised.split(), f"{name}.yaml")
            assert {each.path for each in site.requests if each.action == "private"} == site.secrets.keys()
