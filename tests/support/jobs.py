"""Calls of a user's `on_response` processors, as a worker makes them."""

from pathlib import Path

from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.orders import Lineage, Order
from crawlpipe.model.responses import Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.processors.contexts import ResponseContext
from crawlpipe.processors.timed_calls import Job
from crawlpipe.processors.user_views import Page

BAD_PROCESSORS = str(Path(__file__).with_name("bad_processors.py"))


def job(path, body=b""):
    url = f"http://a.example/{path}"
    exchange = Exchange(url, 0, 0, status=200)
    response = Response(Turn(Order(path, "default", url, "a.example", Lineage(url)), "", ""), 0, exchange)
    return Job("on_response", Page, ResponseContext(response, exchange, CrawlSettings(), body))


def detail(answer):
    """Why the call failed, or None if it passed."""
    assert answer.stop is None or answer.stop.outcome.reason == "processor_error"
    return answer.stop and answer.stop.outcome.detail
