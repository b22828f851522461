"""Which responses get main text, and what becomes of a page whose text cannot be read."""

import asyncio
import gzip
import json
import os
import time
from functools import partial

import pytest

from crawlpipe import CrawlpipeError, on_response
from crawlpipe.agents.classify import agent
from crawlpipe.agents.classify.classifier import Draft
from crawlpipe.agents.classify.main_text import main_text
from crawlpipe.agents.classify.parser_main import MAX_MEMORY_BYTES
from crawlpipe.agents.classify.parser_pool import running_parsers
from crawlpipe.history.replay.reclassify import Reclassifier
from crawlpipe.model.responses import decode_response
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.parsing.text import extract, html_text
from crawlpipe.processors.chains import Processors
from crawlpipe.testing import try_processors
from tests.agents.classify.test_agent import GZIP, LIMIT, classify, fetched, typed
from tests.support.handlers import NoChildren
from tests.support.memory import Answer, World
from tests.support.pdfs import pdf, scanned_pdf

A, B = "http://a.example/", "http://b.example/"
TEXT = "output.main_text=text"
WORDS = "A polite crawler waits between its requests, and reads robots.txt before it asks for any page."
ARTICLE = f"<html lang=en><title>Manners</title><nav><a href=/next></a></nav><article><p>{WORDS}</p></article>"
REPORT = pdf("Sales rose.", title="Report")
PDF = "application/pdf"


def tried(body, content_type, status=200, **settings):
    settings = {"output.main_text": "text"} | {name.replace("__", "."): value for name, value in settings.items()}
    return try_processors([], body, status=status, headers={"Content-Type": content_type}, settings=settings).result


@pytest.mark.parametrize(
    ("body", "content_type", "text"),
    [
        (ARTICLE, "text/html", WORDS),
        (ARTICLE, "application/xhtml+xml", WORDS),
        ("<title></title>", "text/html", ""),
        (REPORT, PDF, "Sales rose."),
        (REPORT, "application/octet-stream", "Sales rose."),
        (REPORT, "text/html", "Sales rose."),
        (b"\n  caf\xe9\x07\r\n\r\n\tb \n", "text/plain; charset=latin-1", "  café\n\n\tb"),
        ("# A\n\n    b", "text/markdown", "# A\n\n    b"),
        (" \n", "text/plain", ""),
        (b"PK\x03\x04\0\0", "text/plain", ""),
        (b"PK\x03\x04\0\0", "application/octet-stream", None),
        ("{}", "application/json", None),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_html_pdf_and_plain_text_have_main_text(body, content_type, text):
    result = tried(body, content_type)
    assert (result.reason, result.main_text, bool(result.text_digest)) == ("http_200", text, bool(text))


def test_a_processor_sees_the_text_and_a_pdfs_title():
    @on_response
    def look(page):
        page.data["seen"] = [page.title, page.main_text]

    result = try_processors(look, REPORT, settings={"output.documents": True}).result
    assert (result.data["seen"], result.metadata["published"]) == (["Report", "Sales rose."], "2024-05-06T07:08:09Z")


@pytest.mark.parametrize(
    ("body", "content_type", "max_bytes", "text", "cause"),
    [
        (scanned_pdf(), PDF, 9999, "", "scanned"),
        (pdf("A", owner_password="o", user_password="u"), PDF, 9999, "", "encrypted"),
        (REPORT, PDF, len(REPORT) - 1, None, "fetch.max_bytes"),
        (REPORT[:-20], PDF, 9999, None, "incomplete"),
        (f"<script>{' ' * 200}</script>{ARTICLE}", "text/html", 100, None, "fetch.max_bytes"),
    ],
    ids=["scanned", "encrypted", "cut", "incomplete", "cut before its text"],
)
async def test_a_body_without_text_keeps_its_result_and_names_the_cause(body, content_type, max_bytes, text, cause):
    world = await World({A: typed(content_type, body)}, TEXT, f"fetch.max_bytes={max_bytes}").seed(A).run()
    assert (world.ending(A), world.final(A)["main_text"]) == (("successful", "http_200"), text)
    assert cause in world.final(A)["detail"]


async def test_cut_text_is_given_and_marked():
    world = await World({A: typed("text/plain", "one two")}, TEXT, "fetch.max_bytes=3").seed(A).run()
    assert (world.final(A)["main_text"], world.final(A)["truncated"]) == ("one", True)


def test_a_range_and_text_over_the_limit_are_not_taken_for_the_text(monkeypatch):
    assert tried("one", "text/plain", status=206).main_text is None
    monkeypatch.setattr(extract, "MAX_TEXT_BYTES", 3)
    assert [tried(body, "text/plain").main_text for body in ("one", "öne")] == ["one", None]


async def test_only_successful_pages_are_read():
    links = f"<a href=/gone></a><a href=/refresh></a><img src=/asset><a href={B}></a>"
    web = {
        A: typed("text/html", ARTICLE + links),
        f"{A}robots.txt": typed("text/plain", f"Sitemap: {A}map.txt"),
        f"{A}map.txt": typed("text/plain", A),
        f"{A}gone": Answer(404, ARTICLE),
        f"{A}refresh": typed("text/html", ARTICLE, ("Refresh", "0; url=/")),
        f"{A}asset": typed("text/html", ARTICLE),
        B: typed("text/html", ARTICLE),
    }
    wide = "scope.assets=true", "scope.check_outlinks=true", "scope.sitemaps=true"
    world = await World(web, TEXT, *wide).seed(A).run()
    assert set(web) <= {each.url for each in world.requests}
    assert {url for url in web for result in world.tries(url) if result["main_text"] is not None} == {A}


def test_a_page_whose_library_raises_keeps_its_links(monkeypatch):
    monkeypatch.setattr(html_text, "html_main_text", lambda *_: 1 / 0)
    trial = try_processors([], ARTICLE, settings={"output.main_text": "text"})
    assert (trial.result.main_text, list(trial.queued)) == (None, ["https://a.example/next"])
    assert "ZeroDivisionError" in trial.result.detail


class Sabotaged:
    """A real pool, in which reading the text of one URL does something else."""

    has_backlog = False

    def __init__(self, pool, url, instead, share=1.0):
        self._pool, self._url, self._instead, self._share = pool, url, instead, share

    async def call_for_text(self, work, share=1.0):
        if work.func is main_text:
            is_hit = work.args[0].url == self._url
        else:
            is_hit = work.keywords["read_html"] and work.func.__self__.context.url == self._url
        return await self._pool.call_for_text(*((self._instead, self._share) if is_hit else (work, share)))


@pytest.mark.parametrize(
    ("instead", "share", "cause"),
    [
        (partial(time.sleep, 600), 0.002, "classify.timeout"),
        (partial(bytes, MAX_MEMORY_BYTES), 1, "memory"),
        (os.abort, 1, "signal 6"),
    ],
    ids=["hang", "bloat", "crash"],
)
async def test_a_page_whose_text_ends_its_child_keeps_its_result_links_and_processors(instead, share, cause):
    @on_response
    def look(page):
        page.data["seen"] = page.main_text

    world = await fetched({A: typed("text/html", ARTICLE)}, TEXT)
    async with running_parsers(60) as pool:
        await classify(world, Sabotaged(pool, A, instead, share), [look])
    (result,) = world.tries(A)
    assert (result["reason"], result["title"], result["data"]) == ("http_200", "Manners", {"seen": None})
    assert cause in result["detail"]
    assert [each["urls"] for each in world.values("orders") if each["type"] == "links"] == [[f"{A}next"]]


async def test_a_replay_reads_text_in_children_and_outlives_a_bad_page():
    world = await fetched({A: typed("text/html", ARTICLE), B: typed(PDF, REPORT)})
    world.configure("again", TEXT)
    async with running_parsers(60) as pool:
        bad = Sabotaged(pool, A, partial(time.sleep, 600), 0.002)
        reclassify = Reclassifier(world.named("again"), Processors(), LIMIT, bad)
        outcomes = await reclassify.batch([(record, None) for record in world.log.topics["fetched"][0]])
    texts = [(each.reason, json.loads(each.result.value)["main_text"]) for each in outcomes]
    assert texts == [("http_200", None), ("http_200", "Sales rose.")]


async def test_a_page_and_its_text_take_one_trip_to_a_child():
    class Counted(NoChildren):
        async def call_for_text(self, work, share=1.0):
            trips.append(work)
            return work()

    trips, world = [], await fetched({A: typed("text/html", ARTICLE)}, TEXT)
    await classify(world, Counted())
    (result,) = world.tries(A)
    assert (result["main_text"], result["body"], len(trips)) == (WORDS, ARTICLE, 1)


async def test_many_pages_wait_for_the_children_at_once_within_the_budget():
    class Slow(NoChildren):
        async def call_for_text(self, work, share=1.0):
            held.append(work)
            peaks.append(len(held))
            await asyncio.sleep(0.05)
            held.pop()
            return work()

    held, peaks, size = [], [], 400_000
    answer = typed("text/plain", gzip.compress(b"a" * size), GZIP)
    world = await fetched({f"http://h{n}.example/": answer for n in range(40)}, TEXT, "output.body=false")
    await classify(world, Slow())
    assert len(peaks) == 2 * 40
    assert 2 < max(peaks) <= WorkerSettings().network.max_bytes_in_flight * agent.BODIES_PART / size


async def test_without_the_libraries_a_page_is_put_off_and_a_trial_is_refused(monkeypatch):
    monkeypatch.setattr(extract, "_LIBRARIES", ("json", "absent_library"))
    await classify(world := await fetched({A: typed("text/html", ARTICLE)}, TEXT))
    (result,) = world.tries(A)
    assert (result["group"], result["reason"]) == ("retry_later", "processor_missing")
    assert result["detail"] == "Main text needs absent_library: install crawlpipe[text]."
    with pytest.raises(CrawlpipeError, match=r"install crawlpipe\[text\]"):
        tried(ARTICLE, "text/html")


async def test_the_time_of_main_text_does_not_count_against_processors(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "thread_time", lambda: now[0])
    monkeypatch.setattr(html_text, "html_main_text", lambda *_: now.insert(0, 5.0) or WORDS)
    world = await fetched({A: typed("text/html", ARTICLE)}, TEXT)
    (record,) = world.log.topics["fetched"][0]
    draft = Draft.of(*decode_response(record.value), record.place, world.named("default").settings)
    context = (await draft.parse_in_child(NoChildren())).context
    assert (context.main_text, context.seconds_spent) == (WORDS, 0)
