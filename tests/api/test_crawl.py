import asyncio
import subprocess
import sys
import threading
from contextlib import aclosing

import psutil
import pytest

import crawlpipe
from crawlpipe import CrawlpipeError, Group, Outcome, Seed, on_response
from crawlpipe.model.messages import Message
from tests.support.api import at, briskly
from tests.support.kafka import free_port
from tests.support.web import NETWORK, Reply, page, redirect, status


def test_the_worked_example_holds_for_a_crawl_inside_a_running_loop(web, running):
    site = web.site({"/1": redirect(302, "/2"), "/2": redirect(301, "/3"), "/3": page()})

    async def as_in_a_notebook():
        return list(crawlpipe.crawl(site.url("/1"), **briskly(running)))

    results = {result.url: result for result in asyncio.run(as_in_a_notebook())}
    one, two, three = map(site.url, ("/1", "/2", "/3"))
    assert {url: (each.group, each.reason, each.priority) for url, each in results.items()} == {
        one: (Group.DISREGARD, "redirected", 1.0),
        two: (Group.DISREGARD, "redirected", 1.5),
        three: (Group.SUCCESSFUL, "http_200", 2.0),
    }
    end = results[three]
    assert (end.last, end.last.last, end.last.last.last, end.referer) == (two, one, None, one)
    assert [hop.referent for hop in (end, end.last, end.last.last)] == [three] * 3


async def test_results_come_while_the_crawl_runs_and_each_page_comes_once(web, running):
    seen = threading.Event()
    routes = {"/": page("/late", "/gone", "/flaky"), "/flaky": [status(503), page("/")]}
    site = web.site(routes | {"/late": lambda _: page("/") if seen.is_set() else status(503)})
    results = []
    seed = Seed(site.url(), id=7, meta={"desk": "sport"})
    async for result in crawlpipe.crawl([seed], **briskly(running, **{"retry.attempts": 50})):
        results.append(result)
        seen.set()
    assert sorted((each.url, each.reason) for each in results) == [
        (site.url("/"), "http_200"),
        (site.url("/flaky"), "http_200"),
        (site.url("/gone"), "http_404"),
        (site.url("/late"), "http_200"),
    ]
    assert all((each.seed_id, each.meta) == (7, {"desk": "sport"}) for each in results)


def test_a_result_that_a_crash_wrote_twice_comes_once(web, running):
    site = web.site({"/": page("/a"), "/a": page()})
    first = list(crawlpipe.crawl(site.url(), name="twice", **briskly(running)))
    copies = [each for each in running.records("successful") if each.header("crawl") == b"twice"]
    messages = [Message("successful", "", each.value, each.place.partition, each.headers[1:]) for each in copies]
    running.using(lambda pipeline: pipeline.producer.publish(messages))
    site.routes["/b"] = page()
    second = list(crawlpipe.crawl([site.url(), site.url("/b")], name="twice", **briskly(running)))
    assert len(copies) == 2
    assert [each.url for each in second] == [*(each.url for each in first), site.url("/b")]
    assert site.paths == ["/", "/a", "/b"]


def test_a_break_stops_the_worker_and_the_same_call_resumes_with_functions_in_this_process(
    web, installation, left_running
):
    site = web.site({"/": page("/a"), "/a": Reply(drip=b"")})
    for result in crawlpipe.crawl(site.url(), **briskly(installation)):
        assert (result.url, bool(left_running())) == (site.url(), True)
        break
    assert left_running() == []

    site.routes["/a"], titles = page(title="Verify"), []

    @on_response
    def captcha(page):
        titles.append(page.title)
        return Outcome("captcha", Group.DISREGARD)

    results = crawlpipe.crawl(site.url(), processors=captcha, **briskly(installation))
    assert [(each.url, each.reason) for each in results] == [(site.url(), "http_200"), (site.url("/a"), "captcha")]
    assert (titles, len(site.visits("/")), left_running()) == (["Verify"], 1, [])


async def test_leaving_an_async_loop_stops_all_before_the_next_begins(web, installation, left_running):
    site = web.site({"/": page("/a"), "/a": Reply(drip=b"")})
    results = crawlpipe.crawl(site.url(), processors=[on_response(lambda _: None)], **briskly(installation))
    async for _ in results:
        break
    async with aclosing(aiter(results)) as again:  # It would be refused if the first loop's worker were still there.
        assert (await anext(again)).url == site.url()
    assert left_running() == []


@pytest.mark.kafka
def test_a_script_gets_a_local_broker_which_ends_with_it_even_in_mid_loop(web, tmp_path):
    site = web.site({"/": page("/a", title="Home"), "/a": Reply(drip=b"")})
    (tmp_path / "script.py").write_text(f"""
import crawlpipe, crawlpipe.runtime.local.kafka.broker
crawlpipe.runtime.local.kafka.broker.DEFAULT_PORT = {free_port()}

@crawlpipe.on_response
def shout(page):
    page.data["loud"] = page.title.upper()

pages = iter(crawlpipe.crawl({site.url()!r}, processors=[shout], allow_network={NETWORK!r}))
print(next(pages).data)
""")
    ended = subprocess.run([sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True, timeout=200)
    assert (ended.stdout, ended.stderr, ended.returncode) == ("{'loud': 'HOME'}\n", "", 0)
    assert (tmp_path / "crawl-data/kafka").is_dir()
    assert not [each for each in psutil.process_iter(["cwd"]) if (each.info["cwd"] or "").startswith(str(tmp_path))]


def test_functions_are_refused_where_other_workers_would_not_call_them(web, running):
    running.crawl("warm", web.site({"/": page()}).url())
    site = web.site({"/": page()})
    with pytest.raises(CrawlpipeError, match="Other workers are running"):
        list(crawlpipe.crawl(site.url(), processors=on_response(lambda _: None), **briskly(running)))
    assert site.requests == []


def test_an_error_in_the_background_comes_out_of_the_loop(web, running):
    with pytest.raises(CrawlpipeError, match="The crawl unheard-of has no seeds"):
        list(crawlpipe.crawl(name="unheard-of", **at(running)))
    with pytest.raises(CrawlpipeError, match="No Kafka broker answers"):
        list(crawlpipe.crawl("https://a.example/", broker=web.dead_site().authority, data=running.folder / "data"))
