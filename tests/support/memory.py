"""The real agents' logic on topics in memory, with real serialization and a clock that moves on request."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from msgspec.structs import replace

from crawlpipe.agents.admit import Admit
from crawlpipe.agents.classify.agent import Classify
from crawlpipe.agents.fetch.response_batcher import response_message
from crawlpipe.agents.fetch.turn_runner import Visitor
from crawlpipe.agents.redirect.agent import Redirects
from crawlpipe.frontier.store import decode_entry
from crawlpipe.inputs.config.load import changed, load_config
from crawlpipe.model.crawl_summary import summarize
from crawlpipe.model.crawls import crawl_named
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message
from crawlpipe.model.orders_topic import to_frontier
from crawlpipe.model.urls import host_of
from crawlpipe.processors.chains import POINT, Processors
from tests.support.partitions import MemoryLog, Partition

START = 1_700_000_000.0


@dataclass(frozen=True)
class Answer:
    status: int | None = 200
    body: str | bytes = ""
    headers: tuple = ()
    fault: str | None = None
    takes: float = 0.1


def page(*links, head="", headers=()):
    body = head + "".join(f'<a href="{link}">x</a>' for link in links)
    return Answer(200, body, (("Content-Type", "text/html"), *headers))


def moved(status, location, *headers):
    return Answer(status, headers=(("Location", location), *headers))


@dataclass(frozen=True)
class Seen:
    """A request, as the server saw it."""

    url: str
    headers: dict
    began: float
    ended: float


class World:
    """`web` maps a URL to an answer, a function of the request's headers, or a list whose last entry repeats."""

    def __init__(self, web, *settings, processors=(), partitions=2, limit=950_000):
        self.web, self.now, self.requests, self._visits = web, START, [], Counter()
        self.log, self.crawls, self.revision = MemoryLog(partitions, limit), {}, 0
        self.processors = Processors(*([p for p in processors if getattr(p, POINT) == n] for n in Processors._fields))
        self.visitor = Visitor(_Http(self), self.processors, lambda: self.now)
        self.partitions = [Partition(self, number) for number in range(partitions)]
        self.read = Counter()
        self.agents = self.new_agents()
        self.configure("default", *settings)

    def new_agents(self):
        return {
            "seeds": Admit(self.log, self),
            "fetched": Classify(self.log, self, self.processors.on_response),
            "redirects": Redirects(self.log, self, self.processors.on_redirect),
        }

    # The `crawls` topic

    def named(self, name):
        return crawl_named(self.crawls, name)

    async def get(self, name, revision=0):
        return self.named(name)

    async def refresh(self):
        return self.revision

    def configure(self, name, *settings, **fields):
        self.revision += 1
        crawl = self.named(name)
        settings = changed(crawl.settings, load_config(None, settings).crawl)
        self.crawls[name] = replace(crawl, settings=settings, revision=self.revision, **fields)
        for partition in self.partitions:
            partition.frontier.configure(self.crawls[name])

    # What goes in

    def seed(self, url, **fields):
        self.log.append(Message("seeds", "", json.dumps({"url": url, **fields}).encode(), 0))
        return self

    def tell(self, message):
        self.log.append(to_frontier(message))

    def deliver(self, response, body):
        self.log.append(response_message(response, body, 0, self.log.limit))

    def answer(self, url, headers):
        route = self.web.get(url, Answer(404))
        if isinstance(route, list):
            route = route[min(self._visits[url], len(route) - 1)]
        self._visits[url] += 1
        return route(headers) if callable(route) else route

    # Running

    async def handle(self, topic, most=None):
        records = self.log.topics[topic][0][self.read[topic] :][:most]
        if records:
            await self.agents[topic](records)
            self.read[topic] += len(records)
        return bool(records)

    async def step(self):
        moved = [await self.handle(topic) for topic in self.agents]
        for partition in self.partitions:
            moved += [partition.fold(), partition.end_requests(), await partition.dispatch()]
        return any(moved)

    async def run(self, seconds=math.inf):
        """Until there is nothing to do, or for that long."""
        deadline = self.now + seconds
        for _ in range(100_000):
            if await self.step():
                continue
            moment = min(partition.next_moment for partition in self.partitions)
            if moment > deadline or moment == math.inf:
                self.now = self.now if deadline == math.inf else deadline
                return self
            self.now = max(self.now, moment)
        raise AssertionError("The crawl does not end.")

    # What came out

    def values(self, topic):
        return [json.loads(record.value) for record in self.log.topics[topic][0]]

    def tries(self, url):
        """Every result for a URL, in order."""
        found = [result for group in Group for result in self.values(group.topic) if result["url"] == url]
        return sorted(found, key=lambda result: result["source"]["offset"])

    def entries(self):
        for partition in self.partitions:
            partition.checkpoint()
        stored = (item for partition in self.partitions for item in partition.compacted.items())
        return [decode_entry(value) for (topic, _), value in stored if topic == "frontier" and value]

    def finals(self):
        """The results that the frontier names as the ends of pages."""
        endings = [entry.ending for entry in self.entries() if entry.ending and entry.ending.label]
        found = [json.loads(self.log.topics[each.group.topic][0][each.result[1]].value) for each in endings]
        return sorted(found, key=lambda result: result["source"]["offset"])

    def final(self, url):
        (result,) = [result for result in self.finals() if result["url"] == url]
        return result

    def ending(self, url):
        return self.final(url)["group"], self.final(url)["reason"]

    def summary(self, name="default"):
        lane = self.named(name).lane
        return summarize(lane, filter(None, (each.frontier.tallies.get(lane) for each in self.partitions)))

    @property
    def urls(self):
        """What was requested, in order, without robots.txt."""
        return [each.url for each in self.requests if not each.url.endswith("/robots.txt")]

    def gaps(self, host):
        """From the end of each request to a host to the start of the next."""
        on_host = [each for each in self.requests if host_of(each.url) == host]
        return [round(after.began - before.ended, 3) for before, after in pairwise(on_host)]


class _Http:
    def __init__(self, world):
        self._world = world

    async def get(self, request, on_sent=None):
        world, answer = self._world, self._world.answer(request.url, dict(request.headers))
        began, ended = world.now, world.now + answer.takes
        if answer.fault != "blocked_address":
            on_sent()
            world.requests.append(Seen(request.url, dict(request.headers), began, ended))
        body = answer.body if isinstance(answer.body, bytes) else answer.body.encode()
        exchange = Exchange(
            request.url,
            began,
            ended,
            request.headers,
            status=None if answer.fault else answer.status,
            headers=answer.headers,
            truncated=len(body) > request.max_bytes,
            fault=answer.fault,
        )
        return exchange, body[: request.max_bytes]
