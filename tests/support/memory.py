"""The real agents on topics in memory, with real serialization and a clock that moves on request."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from msgspec.structs import replace

from crawlpipe.agents.admit import admit_seeds
from crawlpipe.agents.templates import begin_crawls
from crawlpipe.frontier.records import decode_entry, is_meta_key
from crawlpipe.inputs.config.load import apply_changes, load_config
from crawlpipe.kafka.consume.crawl_table import CrawlTable, crawl_message
from crawlpipe.kafka.consume.progress_table import ProgressTable
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawl_summary import summarize
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.features import FEATURES
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Message
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.urls import host_of
from crawlpipe.processors.loading import load_processors
from tests.support.clock import ManualClock, settle
from tests.support.handlers import classify_agent, redirect_agent
from tests.support.partitions import Partition
from tests.support.topics import MemoryLog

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
    content: bytes | None = None


class Asked(dict):
    """A request's headers, with a POST's body."""

    def __init__(self, request):
        super().__init__(request.headers)
        self.content = request.content


class World:
    """`web` maps a URL to an answer, a function of what was `Asked`, or a list whose last entry repeats."""

    def __init__(self, web, *settings, processors=(), partitions=2, limit=950_000):
        self.web, self.clock, self.requests, self._visits = web, ManualClock(START), [], Counter()
        self.log, self.crawls = MemoryLog(partitions, limit, self.clock.now), _Crawls(self)
        self.pipeline = Pipeline(None, None, self.log, self.log, self.crawls, _Progress(None, None), set(FEATURES))
        self.processors = load_processors((), processors)
        self.credentials = load_config(None, settings).worker.credentials
        self.partitions = [Partition(self, number, _Http(self)) for number in range(partitions)]
        self.agents = self.new_agents()
        self.configure("default", *settings)

    @property
    def now(self):
        return self.clock.steady()

    def new_agents(self):
        return {
            "seeds": lambda records: admit_seeds(records, self.log, self.crawls, partial(begin_crawls, self.pipeline)),
            "fetched": classify_agent(self.log, self.crawls, self.processors.on_response),
            "redirects": redirect_agent(self.log, self.crawls, self.processors.on_redirect),
        }

    def follow(self, table, partition):
        """Brings a table up to the end of its topic. That wakes the loops, as the fetch agent's timer would."""
        records = self.log.topics[table.topic][partition]
        table._apply_batch(records[table._positions.get(partition, 0) :], {**table._positions, partition: len(records)})
        for each in self.partitions:
            each.loop.wake_if_outdated()

    def named(self, name):
        return self.crawls.named(name)

    def configure(self, name, *settings, **fields):
        crawl = self.named(name)
        settings = apply_changes(crawl.settings, load_config(None, settings).crawl)
        self.log.append(crawl_message(replace(crawl, settings=settings, **fields)))
        self.follow(self.crawls, 0)

    def step_clock(self, seconds):
        self.clock.stepped += seconds
        for each in self.partitions:
            each.loop.wake_if_outdated()

    # What goes in

    def seed(self, url, **fields):
        self.log.append(Message("seeds", "", json.dumps({"url": url, **fields}).encode(), 0))
        return self

    def tell(self, message):
        self.log.append(orders_message(message))

    def answer(self, url, headers):
        route = self.web.get(url, Answer(404))
        if isinstance(route, list):
            route = route[min(self._visits[url], len(route) - 1)]
        self._visits[url] += 1
        return route(headers) if callable(route) else route

    # Running

    async def handle(self, topic, most=None):
        start = self.log.committed[topic]
        if records := self.log.topics[topic][0][start:][:most]:
            await self.agents[topic](records)
            self.log.commit(topic, start + len(records))
        return bool(records)

    async def step(self):
        """Moves each message on by one stage. Returns whether there was any."""
        moved = [await self.handle(topic) for topic in self.agents]
        moved += [await partition.deliver_orders() for partition in self.partitions]
        await self.settle()
        return any(moved + [partition.write_responses() for partition in self.partitions])

    async def settle(self):
        await settle()
        for partition in self.partitions:
            partition.check()

    async def run(self, seconds=math.inf):
        """Runs until there is nothing to do, or for that long."""
        deadline = self.now + seconds
        for _ in range(100_000):
            if await self.step():
                continue
            if self.clock.next_timer > deadline or self.clock.next_timer == math.inf:
                self.clock.move_to(self.now if deadline == math.inf else deadline)
                return self
            self.clock.move_to(self.clock.next_timer)
        raise AssertionError("The crawl does not end.")

    # What came out

    def values(self, topic):
        return [json.loads(record.value) for record in self.log.topics[topic][0]]

    def tries(self, url):
        """Every result for a URL, in order."""
        found = [result for group in Group for result in self.values(group.topic) if result["url"] == url]
        return sorted(found, key=lambda result: result["source"]["offset"])

    def entries(self):
        """What the checkpoints hold, with the changes that await the next one."""
        stored = {}
        for each in self.partitions:
            stored |= self.log.compacted("frontier", each.number)
            stored |= {key: value for (topic, key), value in each.store._changes.items() if topic == "frontier"}
        return [decode_entry(value) for key, value in stored.items() if value and not is_meta_key(key)]

    def finals(self):
        """The results that the frontier names as the ends of pages."""
        endings = [entry.final_verdict for entry in self.entries() if entry.final_verdict and entry.final_verdict.label]
        found = [json.loads(self.log.topics[each.group.topic][0][each.result[1]].value) for each in endings]
        return sorted(found, key=lambda result: result["source"]["offset"])

    def final(self, url):
        (result,) = [result for result in self.finals() if result["url"] == url]
        return result

    def ending(self, url):
        return self.final(url)["group"], self.final(url)["reason"]

    def summary(self, name="default"):
        crawl_id = self.named(name).id
        return summarize(crawl_id, filter(None, (each.frontier.counts.get(crawl_id) for each in self.partitions)))

    @property
    def urls(self):
        """What was requested, in order, without robots.txt."""
        return [each.url for each in self.requests if not each.url.endswith("/robots.txt")]

    def gaps(self, host):
        """From the end of each request to a host to the start of the next."""
        on_host = [each for each in self.requests if host_of(each.url) == host]
        return [round(after.began - before.ended, 3) for before, after in pairwise(on_host)]


class _Crawls(CrawlTable):
    def __init__(self, world):
        super().__init__(None, None)
        self._world = world

    async def refresh(self):
        if self.revision < len(self._world.log.topics["crawls"][0]):
            self._world.follow(self, 0)
        return self.revision


class _Progress(ProgressTable):
    async def refresh(self):
        """It follows each checkpoint at once."""


class _Http:
    def __init__(self, world):
        self._world, self.requests = world, []

    async def send(self, request, on_sent=None):
        world, answer = self._world, self._world.answer(request.url, Asked(request))
        began, ended = world.now, world.now + answer.takes
        if answer.fault != "blocked_address":
            on_sent()
            world.requests.append(Seen(request.url, dict(request.headers), began, ended, request.content))
            self.requests.append(world.requests[-1])
            await world.clock.sleep(answer.takes)
        body = answer.body if isinstance(answer.body, bytes) else answer.body.encode()
        exchange = Exchange(
            request.url,
            began + world.clock.stepped,
            ended + world.clock.stepped,
            request.headers,
            status=None if answer.fault else answer.status,
            headers=answer.headers,
            truncated=len(body) > request.max_bytes,
            fault=answer.fault,
        )
        return exchange, body[: request.max_bytes]
