"""`fetch.types`, once a response has come. The server in memory sends every body, as a replay's log may hold it."""

import pytest

from crawlpipe.agents.classify.classifier import Classifier
from crawlpipe.inputs.config.load import apply_changes, load_config
from crawlpipe.model.responses import decode_response
from crawlpipe.model.settings import CrawlSettings
from tests.support.members import FORM, Members
from tests.support.memory import Answer, World, moved, page

A = "http://a.example"
OK, UNWANTED = ("successful", "http_200"), ("disregard", "unwanted_type")
HTML, PDF, PNG = b"<!doctype html><title>Hi</title><a href=/next></a>", b"%PDF-1.7\n\0", b"\x89PNG\r\n\x1a\n"


def typed(label, body=b"x", status=200, headers=()):
    return Answer(status, body, (*([("Content-Type", label)] if label else []), *headers))


async def crawled(answer, *settings):
    return await World({f"{A}/": page("/it"), f"{A}/it": answer}, *settings).seed(f"{A}/").run()


@pytest.mark.parametrize(
    ("types", "answer", "ending", "content_type"),
    [
        ("html", typed("Application/XHTML+XML; charset=utf-8"), OK, "application/xhtml+xml"),
        ("html,pdf", typed("application/pdf"), OK, "application/pdf"),
        ("html,text", typed("text/plain"), OK, "text/plain"),
        ("html,text", typed("text/css"), UNWANTED, "text/css"),
        ("html,image/*", typed("image/svg+xml"), OK, "image/svg+xml"),
        ("html,Image/PNG", typed("image/png"), OK, "image/png"),
        ("html,image/png", typed("image/gif"), UNWANTED, "image/gif"),
        ("html", typed("image/png", HTML), UNWANTED, "image/png"),
        ("html", typed(None, HTML), OK, "text/html"),
        ("html", typed("application/octet-stream", HTML), OK, "text/html"),
        ("html,pdf", typed("application/octet-stream", PDF), OK, "application/pdf"),
        ("html,pdf", typed("application/force-download", PDF), OK, "application/pdf"),
        ("html,pdf", typed("application/octet-stream", PNG), UNWANTED, "application/octet-stream"),
        ("html,application/octet-stream", typed("application/octet-stream", PNG), OK, "application/octet-stream"),
        ("html", typed(None, PDF), UNWANTED, "application/pdf"),
        ("html", typed(None, b""), OK, None),
        ("html", typed("image/png", status=304), ("disregard", "not_modified"), "image/png"),
        ("html", typed("application/json", status=404), ("failure", "http_404"), "application/json"),
    ],
)
async def test_the_label_decides_and_failing_that_the_body(types, answer, ending, content_type):
    world = await crawled(answer, f"fetch.types={types}")
    assert (world.ending(f"{A}/it"), world.final(f"{A}/it")["content_type"]) == (ending, content_type)


async def test_html_under_a_generic_label_has_its_links_followed():
    assert f"{A}/next" in (await crawled(typed("application/octet-stream", HTML), "fetch.types=html")).urls


@pytest.mark.parametrize("answer", [moved(302, "/next"), typed("image/png", headers=[("Refresh", "0; url=/next")])])
async def test_a_redirect_is_followed_whatever_its_type(answer):
    world = await crawled(answer, "fetch.types=html")
    assert (world.ending(f"{A}/it"), world.urls[-1]) == (("disregard", "redirected"), f"{A}/next")


async def test_an_unwanted_body_is_not_shown_and_does_not_count_as_cut():
    world = await crawled(typed(None, PNG * 100), "fetch.types=html", "fetch.max_bytes=200")
    result = world.final(f"{A}/it")
    assert [result[name] for name in ("truncated", "digest", "links", "body_base64")] == [False, None, None, None]
    assert result["detail"] == "fetch.types does not name image/png." and not world.summary().is_cut


async def test_a_stored_page_is_unwanted_when_it_is_classified_again_under_other_types():
    world = await crawled(typed("text/html", HTML))
    stored = (decode_response(record.value) for record in world.log.topics["fetched"][0])
    response, body = next(each for each in stored if each[1] == HTML)
    settings = apply_changes(
        CrawlSettings(), load_config(None, ["fetch.types=pdf", "groups.unwanted_type=successful"]).crawl
    )
    disposition, _ = await Classifier(world.processors, 10**6)(
        response, body, world.log.topics["fetched"][0][0].place, settings
    )
    assert (disposition.result["reason"], disposition.result["title"], disposition.links) == ("unwanted_type", None, [])


async def test_a_login_form_in_place_of_a_wanted_type_brings_a_new_login():
    site = Members(pages=3, refusal=page(head=FORM), ends_after=(1,))
    world = site.world("fetch.types=pdf")
    for url in site.urls[1:]:
        world.seed(url)
    await world.run()
    assert (len(site.forms), sorted(site.served)) == (2, sorted(site.urls))
