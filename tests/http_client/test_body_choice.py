"""Which bodies are read under `fetch.types`, on real sockets."""

import gzip

import pytest

from crawlpipe.inputs.config.load import apply_changes, load_config
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.parsing.body.sniffing import MAX_SNIFFED_BYTES
from crawlpipe.runtime.try_url import try_url
from tests.support.fetching import client, request
from tests.support.web import NETWORK, Reply, redirect, status, text

PDF = b"%PDF-1.7\n" + bytes(5000)
GENERIC = "Content-Type: application/octet-stream"


def endless(label, start=b""):
    return Reply(f"HTTP/1.1 200 OK\r\n{label}\r\n\r\n".encode() + start, drip=bytes(500), every=0.001)


async def fetched(web, reply, mode="all"):
    async with client() as http:
        return await http.send(request(web.site({"/": reply}).url(), body=mode)._replace(types=("html", "pdf")))


async def tried(url, *flags):
    config = load_config(None, ["politeness.delay=0", f"network.allow={NETWORK}", *flags])
    return await try_url(url, apply_changes(CrawlSettings(), config.crawl), config.worker, print)


@pytest.mark.parametrize(
    ("mode", "code", "headers", "read"),
    [
        ("all", 200, ["Content-Type: application/pdf"], True),
        ("all", 200, ["Content-Type: image/png"], False),
        ("all", 200, ["Content-Type: image/png", "Content-Type: text/html"], True),
        ("all", 404, ["Content-Type: application/json"], True),
        ("all", 200, [GENERIC], True),
        ("all", 200, [], True),
        ("html", 200, ["Content-Type: application/pdf"], False),
        ("html", 200, ["Content-Type: text/css"], False),
        ("html", 200, ["Content-Type: text/html"], True),
        ("html", 200, [GENERIC], True),
        ("none", 200, ["Content-Type: text/html"], False),
        ("none", 200, [GENERIC], False),
    ],
)
async def test_a_body_is_read_if_both_settings_may_want_it(web, mode, code, headers, read):
    exchange, body = await fetched(web, status(code, *headers, body=PDF), mode)
    assert (exchange.unread, exchange.truncated, body) == (not read, False, PDF if read else b"")


async def test_a_download_under_a_generic_label_is_read_only_until_its_type_shows(web):
    exchange, body = await fetched(web, endless(GENERIC, b"PK\x03\x04"))
    assert (len(body), exchange.truncated, exchange.fault) == (MAX_SNIFFED_BYTES, True, None)


async def test_a_wanted_body_under_a_generic_label_is_whole_though_it_drips_or_is_compressed(web):
    head, _, _ = status(200, GENERIC, body=PDF).partition(PDF)
    assert (await fetched(web, Reply(head, then=(PDF[:2], PDF[2:2000], PDF[2000:]))))[1] == PDF
    packed = gzip.compress(PDF, 0)
    assert (await fetched(web, status(200, GENERIC, "Content-Encoding: gzip", body=packed)))[1] == packed


@pytest.mark.parametrize("label", ["Content-Type: video/mp4", GENERIC])
async def test_try_reads_robots_txt_and_a_redirect_but_no_unwanted_download(web, label):
    site = web.site(
        {"/robots.txt": text("User-agent: *\nDisallow: /no"), "/": redirect(302, "/a"), "/a": endless(label)}
    )
    last = (await tried(site.url(), "fetch.types=pdf"))[-1]
    assert (last.result["group"], last.result["reason"], last.result["truncated"]) == (
        "disregard",
        "unwanted_type",
        False,
    )
    assert len(last.body) <= MAX_SNIFFED_BYTES
    assert (await tried(site.url("/no"), "fetch.types=pdf"))[-1].result["reason"] == "robots_disallowed"


@pytest.mark.parametrize("label", ["application/rss+xml", "text/xml", "text/html", "application/octet-stream"])
async def test_a_seed_that_is_a_feed_is_read_whatever_the_types(web, label):
    feed = "<rss><channel>" + "<item><link>http://a.example/1</link></item>" * 100 + "</channel></rss>"
    site = web.site({"/news": status(200, f"Content-Type: {label}", body=feed)})
    result = (await tried(site.url("/news"), "fetch.types=pdf"))[-1].result
    assert (result["reason"], result["truncated"], len(result["links"])) == ("sitemap_read", False, 1)
