import asyncio
import gzip

from crawlpipe import Group, Outcome, before_fetch, on_redirect, on_response
from crawlpipe.testing import try_processors

A = "https://a.example"


@on_response
def captcha(page):
    if "Verify you are human" in page.text:
        return Outcome("captcha", Group.RETRY_LATER, hold_host=300)
    page.data["words"] = len(page.text.split())
    return None


def test_a_page_goes_through_the_built_in_processors_too():
    body = gzip.compress(b"<title>Hi</title> <a href=/in></a><a href=//b.example/></a>")
    trial = try_processors(captcha, body, headers=[("Content-Encoding", "gzip"), ("Content-Type", "text/html")])
    assert (trial.result.reason, trial.result.title, trial.result.data) == ("http_200", "Hi", {"words": 4})
    assert (len(trial.result.links), trial.queued, trial.hold_host) == (2, {f"{A}/in": 0.5}, 0)


def test_an_outcome_is_classified_under_the_settings_and_the_attempt():
    def tried(**options):
        trial = try_processors([captcha], "Verify you are human", **options)
        return trial.result.reason, trial.result.group, trial.result.exhausted, trial.hold_host

    assert tried() == ("captcha", Group.RETRY_LATER, False, 300)
    assert tried(attempt=4) == ("captcha", Group.FAILURE, True, 300)
    assert tried(settings={"groups.captcha": "disregard"}) == ("captcha", Group.DISREGARD, False, 300)


def test_a_visit_can_be_changed_or_stopped():
    @before_fetch
    def gate(visit):
        visit.headers["Accept-Language"] = visit.meta["language"]
        return Outcome("wait", Group.RETRY_AFTER_PREREQUISITE, prerequisite="/first") if visit.depth else None

    assert try_processors(gate, meta={"language": "fi"}).request_headers["Accept-Language"] == "fi"
    stopped = try_processors(gate, meta={"language": "fi"}, depth=1)
    assert (stopped.result.reason, stopped.request_headers, list(stopped.queued)) == ("wait", None, [f"{A}/first"])


def test_a_redirect_can_be_changed_or_refused():
    @on_redirect
    def steer(redirect):
        redirect.location, redirect.priority = redirect.location.partition("?")[0], 9
        return Outcome("paywall", Group.DISREGARD) if "subscribe" in redirect.location else None

    assert try_processors([], status=302, headers={"Location": "/b"}).queued == {f"{A}/b": 1.5}
    assert try_processors(steer, status=302, headers={"Location": "/b?ad=1"}).queued == {f"{A}/b": 9}
    refused = try_processors(steer, status=302, headers={"Location": "/subscribe"})
    assert (refused.result.reason, refused.result.location, refused.queued) == ("paywall", f"{A}/subscribe", {})


async def test_an_async_processor_that_raises_fails_the_page_even_inside_a_running_loop():
    @on_response
    async def broken(page):
        await asyncio.sleep(0)
        raise KeyError("price")

    result = try_processors(broken).result
    assert (result.reason, result.detail.endswith("broken raised KeyError: 'price'")) == ("processor_error", True)
