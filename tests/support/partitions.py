"""Topics in memory, and the frontier of each partition of `orders`. `memory.World` joins them to the agents."""

from collections import defaultdict

from msgspec.structs import replace

from crawlpipe.agents.fetch.running_turns import report_end
from crawlpipe.frontier.frontier import Frontier
from crawlpipe.frontier.store import Store
from crawlpipe.kafka.produce.record_batches import partition_of
from crawlpipe.model.messages import Place, Record
from crawlpipe.model.orders_topic import read_frontier_message
from crawlpipe.model.urls import origin_of


class MemoryLog:
    """Only `orders` has several partitions."""

    def __init__(self, partitions, limit):
        self.limit, self._partitions = limit, partitions
        self.topics = defaultdict(lambda: defaultdict(list))

    async def publish(self, messages):
        return [self.append(message) for message in messages]

    def append(self, message):
        assert len(message.value) <= self.limit
        partition = partition_of(message.route, self._partitions if message.topic == "orders" else 1)
        records = self.topics[message.topic][partition]
        place = Place(partition, len(records))
        records.append(Record(message.topic, place, message.key.encode(), message.value, message.headers))
        return place


class Partition:
    """A frontier, and the compacted topics that it can be rebuilt from."""

    def __init__(self, world, number):
        self._world, self.number, self.compacted = world, number, {}
        self.open_requests = []
        self.reopen()

    def reopen(self):
        store = Store()
        for (topic, key), value in self.compacted.items():
            store.load(topic, key, value)
        store.commit()
        self._open(store)

    def reopen_local_store(self):
        """As a worker does that still has the store of the last checkpoint."""
        old, store = self.frontier.store._db, Store()
        old.rollback()
        old.backup(store._db)
        self._open(store)

    def _open(self, store):
        self.frontier = Frontier(store, self.number, self._world.now)
        for crawl in self._world.crawls.values():
            self.frontier.configure(crawl)

    @property
    def unread(self):
        return self._world.log.topics["orders"][self.number][self.frontier.position.offset :]

    def fold(self, most=None):
        records = self.unread[:most]
        for record in records:
            self.frontier.apply(read_frontier_message(record))
            self.frontier.position.offset = record.place.offset + 1
        return bool(records)

    def checkpoint(self):
        self.compacted |= self.frontier.checkpoint(self._world.now)
        self.frontier.store.commit()

    async def dispatch(self):
        world, frontier = self._world, self.frontier
        for lane in frontier.budgeted_lanes():
            others = (each.frontier.tallies.get(lane) for each in world.partitions if each is not self)
            frontier.spent_elsewhere(lane, sum(tally.spent for tally in others if tally))
        turns = frontier.turns(world.now, self.room)
        for turn in turns:
            robots = frontier.store.robots(origin_of(turn.order.url))
            settings = world.named(turn.order.crawl).settings
            response, body = await world.visitor(turn, settings, robots, _Slot(world, frontier, turn.ticket))
            self.open_requests.append(
                (replace(response, at=response.exchange.ended) if response.exchange else response, body)
            )
        return bool(turns)

    def end_requests(self):
        ended = [each for each in self.open_requests if each[0].at <= self._world.now]
        for response, body in ended:
            self.open_requests.remove((response, body))
            report_end(self.frontier, response)
            self._world.deliver(response, body)
        return bool(ended)

    @property
    def room(self):
        return 100 - len(self.open_requests)

    @property
    def next_moment(self):
        return min([self.frontier.next_wake(self.room), *(response.at for response, _ in self.open_requests)])


class _Slot:
    def __init__(self, world, frontier, ticket):
        self._world, self._frontier, self._ticket = world, frontier, ticket

    def sending(self):
        self._frontier.began(self._ticket, self._world.now)

    async def wait_for_hop(self):
        self._world.now = self._world.requests[-1].ended
        self.sending()
        while wait := self._frontier.hop(self._ticket, self._world.now):
            self._world.now += wait
        return True
