"""A `World` with the documents agent's real loop, and a consumer that applies its topic."""

import json
from contextlib import asynccontextmanager

from crawlpipe.agents.documents.partition_loop import DocumentsLoop
from crawlpipe.agents.documents.records import POSITION_KEY, Position
from crawlpipe.agents.documents.state import DocumentState
from crawlpipe.agents.documents.store import DocumentStore
from crawlpipe.agents.fetch.pass_ends import PassEnds
from crawlpipe.agents.passes import begin_next_pass
from crawlpipe.model.messages import PartitionOffset
from tests.support.memory import Answer, World

A = "https://a.example"
HTML = (("Content-Type", "text/html"),)
NOINDEX = '<meta name="robots" content="noindex">'


def article(text, *links, title="Title", head="", headers=()):
    menu = "".join(f'<a href="{link}">x</a>' for link in links)
    body = f"<title>{title}</title>{head}<nav>{menu}</nav><main><p>{text}</p></main>"
    return Answer(200, body, (*HTML, *headers))


def site(count, origin=A):
    pages = {f"{origin}/{n}": article(f"This is page {n}.") for n in range(1, count)}
    return {f"{origin}/": article("This is the home page.", *pages), **pages}


async def indexed(web, *settings, **options):
    world = IndexWorld(web, "retry.attempts=1", "retry.outage=30", *settings, **options).seed(f"{A}/", meta={"k": 1})
    await world.finish()
    return world


def cached(answer):
    """Returns a route that answers 304 to its own ETag."""
    etag = f'"{hash(answer.body)}"'
    whole = Answer(answer.status, answer.body, (*answer.headers, ("ETag", etag)))
    return lambda asked: Answer(304) if asked.get("If-None-Match") == etag else whole


class Killed(Exception):
    """The agent has died before its transaction was committed."""


class IndexWorld(World):
    def __init__(self, web, *settings, **options):
        super().__init__(web, "politeness.delay=0", "output.documents=true", *settings, **options)
        self.transactions_left = None  # If set, the one after that many is killed.
        self._pass_ends, self._consumed = PassEnds(self.pipeline), 0
        self.restart_agent()

    def restart_agent(self):
        """Starts the next owner, with an empty disk."""
        self.store = DocumentStore()
        for key, value in self.log.compacted("document-state", 0).items():
            self.store.load(key, value, self.now)
        position = self.store.get(POSITION_KEY, Position) or Position()
        self.loop = DocumentsLoop(DocumentState(self.store, self.log.limit), 0, position, self)
        self._delivered = position.offset

    @asynccontextmanager
    async def transaction(self):
        yield (transaction := _Transaction(self.log))
        if self.transactions_left == 0:
            self.transactions_left = None
            raise Killed
        self.transactions_left = self.transactions_left and self.transactions_left - 1
        await self.log.publish(transaction.messages)
        self.follow(self.pipeline.progress, 0)

    async def deliver_updates(self):
        records = self.log.topics["document-updates"][0]
        try:
            await self.loop.apply(records[self._delivered :], len(records), self.now)
            await self.loop.catch_up(self.now)
            self._delivered = len(records)
        except Killed:
            self.restart_agent()
            await self.deliver_updates()

    async def finish(self):
        """Runs the crawl to its end, and returns the changes since the last call as `(change, url)`, sorted."""
        await self.run()
        while owed := self._pass_ends.owed(self.summary()):
            await self._pass_ends.send([owed])
            await self.deliver_updates()
            await self.run()
        return self.changes()

    async def begin_pass(self, allow_removals=False):
        self.requests.clear()
        await begin_next_pass(self.pipeline, self.named("default"), allow_removals)

    async def refresh(self, allow_removals=False):
        await self.begin_pass(allow_removals)
        return await self.finish()

    def changes(self):
        records = self.log.topics["documents"][0]
        new, self._consumed = records[self._consumed :], len(records)
        return sorted((each.header("change").decode(), each.key.decode().partition(" ")[2]) for each in new)

    @property
    def documents(self):
        """What a consumer holds, by URL."""
        values = [json.loads(value) for value in self.log.compacted("documents", 0).values() if value]
        return {each["url"]: each for each in values}

    @property
    def figures(self):
        return {name: count for name, count in self.pipeline.progress.documents["default"].figures.items() if count}


class _Transaction:
    def __init__(self, log):
        self._log, self.messages = log, []

    async def publish(self, messages):
        places = []
        for message in messages:
            earlier = sum(each.topic == message.topic for each in self.messages)
            places.append(PartitionOffset(0, len(self._log.topics[message.topic][0]) + earlier))
            self.messages.append(message)
        return places
