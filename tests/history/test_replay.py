import json

import pytest
from msgspec.structs import replace
from warcio.archiveiterator import ArchiveIterator

from crawlpipe.agents.fetch.response_batcher import response_message
from crawlpipe.history.explain.explainer import explain_url
from crawlpipe.history.log.positions import parse_position
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.replay.from_fetched import open_fetched_replay
from crawlpipe.history.replay.from_seeds_or_orders import ReplayRange
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import UsageError
from crawlpipe.model.responses import decode_response
from crawlpipe.processors.chains import Processors
from crawlpipe.runtime.control.update_crawl import existing_crawl
from tests.support.commands import BRISK
from tests.support.web import Web, html, page, redirect, status


@pytest.fixture(scope="module")
def site(running):
    """A crawl of /, in a second incarnation. The first crawled /old."""
    with Web() as web:
        site = web.site(
            {
                "/old": page("/older"),
                "/": page("/a", "/flaky", "/moved", "/locked"),
                "/a": page("/deep"),
                "/flaky": [status(503), page()],
                "/moved": redirect(301, "/a"),
                "/locked": status(403),
            }
        )
        running.crawl("source", site.url("/old"))
        assert running.json("forget", "source")["confirmed"]
        site.status = running.crawl("source", site.url(), "--depth", 1)
        yield site


@pytest.fixture
def requests(site):
    """The paths that were asked for since the test began."""
    before = len(site.paths)
    return lambda: sorted(site.paths[before:])


def test_seeds_are_crawled_again_once_and_none_of_a_forgotten_incarnation(running, requests):
    for _ in range(2):
        assert running.json("replay", "source", "--topic", "seeds", "--as", "seeded", "--wait")["replayed"] == 1
    assert requests() == ["/", "/a", "/flaky", "/locked", "/moved"]


def test_orders_between_offsets_are_fetched_once_and_lead_nowhere(running, site, requests):
    (visit,) = running.using(lambda pipeline: explain_url(pipeline, site.url("/moved"), "source")).visits
    start, end = (f"{visit.ordered.partition}:{visit.ordered.offset + step}" for step in (0, 1))
    replay_range = ["--from", start, "--to", end, "--set", "scope.max_depth=9"]
    for _ in range(2):
        running.run("replay", "source", "--topic", "orders", *replay_range, "--as", "ordered", "--wait")
    assert requests() == ["/a", "/flaky", "/locked", "/moved"]


def test_classifying_again_leaves_a_whole_crawl_and_reports_what_the_settings_change(running, site, requests):
    replay = ["replay", "source", "--topic", "fetched", "--as", "judged"]
    assert running.json(*replay) == {
        "changed": [],
        "new_links": [],
        "crawl": "judged",
        "topic": "fetched",
        "replayed": 6,
    }
    (status,) = running.json("status", "judged")["crawls"]
    assert (status["state"], status["totals"]) == ("finished", site.status["totals"])

    report = running.json(*replay, "--set", "groups.http_403=retry_later", "--set", "scope.max_depth=2")
    assert [(each["url"], each["group"]) for each in report["changed"]] == [(site.url("/locked"), "retry_later")]
    assert report["new_links"] == [{"url": site.url("/deep"), "via": site.url("/a")}]
    rows = running.lines("export", "judged")
    assert [(row["reason"], row["rule"]) for row in rows if row["exhausted"]] == [("http_403", "replay")]
    assert (len(rows), {row["crawl"] for row in rows}, requests()) == (6, {"judged"}, [])


def test_classifying_again_can_add_main_text(running, site):
    running.run("replay", "source", "--topic", "fetched", "--as", "read", "--set", "output.main_text=text")
    read = {row["url"] for row in running.lines("export", "read") if row["main_text"] is not None}
    assert read == {site.url(path) for path in ("/", "/a", "/flaky")}


def test_of_two_responses_to_one_turn_only_the_one_that_counted_is_classified(running, site):
    records = [each for each in running.records("fetched") if each.header("crawl") == b"source"]
    response = next(
        found for each in records if (found := decode_response(each.value)[0]).order.url.endswith("/locked")
    )
    loser = replace(
        response, turn=replace(response.turn, dispatch_id="1/1"), exchange=replace(response.exchange, status=200)
    )

    async def replayed_alone(pipeline):
        (place,) = await pipeline.producer.publish([response_message(loser, b"", 0, 2**20)])
        crawl, reader = await existing_crawl(pipeline, "source"), LogReader(pipeline)
        span = await ReplayRange("fetched", parse_position(f"0:{place.offset}")).locate(reader, crawl)
        async with open_fetched_replay(reader, crawl) as replay:
            await replay.run(span, Crawl("unused"), Processors())
            return span.contains(place), replay.replayed

    assert running.using(replayed_alone) == (True, 0)


def test_an_archive_has_nothing_of_a_forgotten_incarnation_but_the_robots_txt_that_it_obeyed(running, site):
    running.run("export", "source", "--group", "successful", "--out", "source.warc.gz")
    with (running.folder / "source.warc.gz").open("rb") as file:
        urls = [each.rec_headers["WARC-Target-URI"] for each in ArchiveIterator(file) if each.rec_type == "response"]
    assert sorted(urls) == [site.url(path) for path in ("/", "/a", "/flaky", "/flaky", "/robots.txt")]


def test_requeue_hands_new_links_and_redirects_to_the_old_crawl_with_the_settings_that_admit_them(running, web):
    other = web.site({"/linked": page(), "/target": page()})
    site = web.site({"/": page(other.url("/linked"), "/out"), "/out": redirect(302, other.url("/target"))})
    running.run("crawl", site.url(), "--name", "widened", *BRISK)
    wider = ["--set", f"scope.allow={other.address}", "--requeue", "--wait", "--json"]
    runs = [running.run("replay", "widened", "--topic", "fetched", "--as", "wider", *wider) for _ in range(2)]
    assert [len(json.loads(each.stdout)["new_links"]) for each in runs] == [2, 0]
    assert (sorted(other.paths), site.paths) == (["/linked", "/target"], ["/", "/out"])


def test_a_replay_overwrites_no_other_crawl_and_makes_no_empty_one(running, site):
    running.crawl("bystander", site.url("/a"), "--depth", 0)
    replay = ["replay", "source", "--topic", "fetched", "--as"]
    assert "There is a crawl named bystander" in running.run(*replay, "bystander", code=1).stderr
    assert "holds nothing" in running.run(*replay, "empty", "--from", "end", code=1).stderr


@pytest.mark.parametrize(("start", "end"), [("1h", "2h"), ("0:5", "0:4")])
def test_a_range_that_runs_backwards_is_refused(running, start, end):
    replay_range = ReplayRange("orders", parse_position(start), parse_position(end))
    with pytest.raises(UsageError, match="lies after"):
        running.using(lambda pipeline: replay_range.locate(LogReader(pipeline), Crawl("source")))


TRAIL = """
from crawlpipe import on_response

@on_response
def trail(page):
    for link in page.css("a[title]"):
        page.add_link(link.attributes["href"], context=[*(page.context or []), link.attributes["title"]])
    if page.context and not page.links:
        page.emit({"trail": page.context})
"""


def test_a_crawl_that_had_no_processor_gets_contexts_from_page_to_page_in_a_replay(running, web):
    site = web.site(
        {
            "/": html("<a href=/item></a><a href=/list title=kitchen></a>"),
            "/item": page(),
            "/list": html("<a href=/moved title=mugs></a><a href=/second title=cups></a>"),
            "/moved": redirect(301, "/gate"),
            "/second": redirect(301, "/gate"),
            "/gate": [redirect(302, "/item"), redirect(302, "/cup")],
            "/cup": page(),
        }
    )
    running.crawl("trail", site.url())
    (running.folder / "trail.py").write_text(TRAIL)
    replayed = running.json("replay", "trail", "--topic", "fetched", "--as", "trail-2", "--set", "processors=trail.py")
    assert running.lines("export", "trail-2", "--view", "records") == [
        {"url": site.url("/item"), "trail": ["kitchen", "mugs"]},
        {"url": site.url("/cup"), "trail": ["kitchen", "cups"]},
    ]
    assert (replayed["replayed"], running.json("status", "trail-2")["crawls"][0]["totals"]) == (
        9,
        running.json("status", "trail")["crawls"][0]["totals"],
    )
