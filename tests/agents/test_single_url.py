import asyncio
from itertools import pairwise

import pytest

from crawlpipe import Group, Outcome, before_fetch
from crawlpipe.agents.fetch.turn_runner import TurnRunner
from crawlpipe.agents.single_url import SingleUrl
from crawlpipe.inputs.config.load import apply_changes, load_config
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.seeds import Seed
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.processors.loading import load_processors
from tests.support.memory import START, Answer, moved, page

A, B = "https://a.example", "https://b.example"


class Visited:
    """The web and the clock of one visit. Time passes only in a sleep or a request."""

    def __init__(self, web):
        self.web, self.time, self.requests, self.waits = web, START, [], []

    def now(self):
        return self.time

    async def sleep(self, seconds):
        self.time += seconds
        await asyncio.sleep(0)

    async def send(self, request, on_sent):
        on_sent()
        route, began = self.web.get(request.url, Answer(404)), self.time
        answer = route.pop(0) if isinstance(route, list) else route
        await self.sleep(answer.takes)
        self.requests.append(Exchange(request.url, began, self.time, [], status=answer.status, headers=answer.headers))
        return self.requests[-1], answer.body.encode()

    @property
    def urls(self):
        return [each.url for each in self.requests]

    @property
    def gaps(self):
        return [round(after.began - before.ended, 3) for before, after in pairwise(self.requests)]


async def visit(web, *settings, processors=()):
    seen, chains = Visited(web), load_processors((), processors)
    crawl = Crawl("default", settings=apply_changes(CrawlSettings(), load_config(None, settings).crawl))
    single = SingleUrl(crawl, TurnRunner(seen, chains, seen.now), chains, 1_000_000, seen, seen.waits.append)
    seen.steps = await single.visit(Seed(f"{A}/"))
    seen.result = seen.steps[-1].result
    return seen


async def test_robots_txt_goes_at_once_and_the_page_after_the_delay_and_no_link_is_followed():
    seen = await visit({f"{A}/": page("/next")}, "scope.sitemaps=true")
    assert (seen.urls, seen.requests[0].began, seen.gaps) == ([f"{A}/robots.txt", f"{A}/"], START, [0.5])


@pytest.mark.parametrize("mode", ["external", "internal"])
async def test_each_hop_waits_for_the_crawl_delay(mode):
    robots = Answer(body="User-agent: *\nCrawl-delay: 90")
    web = {f"{A}/robots.txt": robots, f"{A}/": moved(302, "/b"), f"{A}/b": page()}
    seen = await visit(web, f"redirect.mode={mode}")
    assert (seen.gaps, seen.waits, seen.result["reason"]) == ([90, 90], [90, 90], "http_200")


async def test_a_redirect_obeys_the_robots_txt_of_its_target():
    seen = await visit({f"{A}/": moved(301, f"{B}/b"), f"{B}/robots.txt": Answer(body="User-agent: *\nDisallow: /b")})
    assert seen.urls == [f"{A}/robots.txt", f"{A}/", f"{B}/robots.txt"]
    assert (seen.result["url"], seen.result["reason"]) == (f"{B}/b", "robots_disallowed")


@pytest.mark.parametrize("path", ["/robots.txt", "/"])
async def test_a_retry_later_ends_it(path):
    seen = await visit({A + path: Answer(503, headers=(("Retry-After", "600"),))})
    assert (seen.result["url"], seen.result["group"], seen.urls.count(A + path)) == (A + path, "retry_later", 1)
    assert seen.time < START + 1


async def test_an_immediate_retry_is_made_until_the_attempts_are_spent():
    assert (await visit({f"{A}/": [Answer(408), page()]})).result["reason"] == "http_200"
    seen = await visit({f"{A}/": Answer(408)})
    assert (seen.result["exhausted"], seen.gaps) == (True, [0.5] * 4)


async def test_a_prerequisite_goes_first_and_hides_none_of_the_pages_links():
    asked = []

    @before_fetch
    def enter_first(visit):
        asked.append(visit.url)
        return Outcome("enter", Group.RETRY_AFTER_PREREQUISITE, prerequisite="/enter") if len(asked) == 1 else None

    seen = await visit({f"{A}/enter": page("/next"), f"{A}/": page("/next")}, processors=[enter_first])
    assert seen.urls == [f"{A}/robots.txt", f"{A}/enter", f"{A}/"]
    assert [links.urls for links in seen.steps[-1].disposition.links] == [[f"{A}/next"]]


async def test_a_series_that_returns_to_its_start_with_a_cookie_reaches_its_end():
    web = {f"{A}/": [moved(302, "/set"), page()], f"{A}/set": moved(302, "/", ("Set-Cookie", "a=1"))}
    assert (await visit(web)).result["reason"] == "http_200"


async def test_a_redirect_loop_ends():
    assert (await visit({f"{A}/": moved(302, "/b"), f"{A}/b": moved(302, "/")})).result["reason"] == "redirect_loop"
