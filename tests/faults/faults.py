"""The faults. Each returns when all partitions are fetched from again."""

import asyncio
import shutil
import signal
import time
from dataclasses import dataclass

from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from crawlpipe.kafka.admin.create_topics import planned_topic
from crawlpipe.kafka.consume.group_consumer import SESSION_SECONDS
from crawlpipe.kafka.produce.record_batches import partition_of
from tests.faults.fleet import SIZE, Stuck, until
from tests.faults.sites import HOSTS

PARTITIONS = 6
KINDS = ("kill", "pause", "stop", "two stops", "wipe", "kill broker", "compact")
COMPACTED = ("frontier", "hosts", "progress")
# With so short a life for deletions, compaction also empties the markers of transactions.
EAGER = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "100"}


@dataclass
class Fault:
    kind: str
    at: float
    victims: tuple[int, ...] = ()  # The workers that got no chance to finish what they had in hand.
    struck: float = 0.0  # They start no request after this, until the fault is over.
    over: float = 0.0
    resumed: float | None = None  # Seconds until the last partition was fetched from again.


class Saboteur:
    def __init__(self, random, fleet, broker, cluster, sites):
        self._random, self._fleet, self._broker, self._cluster, self._sites = random, fleet, broker, cluster, sites
        self._partitions = [partition_of(sites.address(host), PARTITIONS) for host in range(HOSTS)]
        self._deck = []
        self.faults = []

    async def strike(self):
        """Every kind comes once before any comes again, and workers join whenever there are too few."""
        if len(self._fleet.live) < SIZE:
            kind = "join"
        else:
            self._deck = self._deck or self._random.sample(KINDS, len(KINDS))
            kind = self._deck.pop()
        await asyncio.sleep(self._random.uniform(0, 0.6))
        self.faults.append(fault := Fault(kind, time.time()))
        await getattr(self, "_" + kind.replace(" ", "_"))(fault)
        fault.over = time.time()
        return fault

    async def _join(self, fault):
        """The last one to join is waited for only now and then, so that faults also hit rebalances."""
        self._fleet.start()
        wait, workers = self._random.random() < 0.5, list(self._fleet.live)
        if len(workers) == SIZE:
            await until(lambda: all("Running" in each.log.read_text() for each in workers), "workers to join")
        if len(workers) == SIZE and wait:
            await until(lambda: {each.pid for each in workers} <= self._fetchers(fault.at), "new workers to fetch")

    async def _kill(self, fault):
        (worker,) = self._apply_batch(1)
        worker.process.kill()
        fault.victims, fault.struck = (worker.pid,), time.time()
        await self._resumption(fault, [worker])

    async def _pause(self, fault):
        worker = self._random.choice(self._fleet.live)
        worker.process.send_signal(signal.SIGSTOP)
        fault.victims, fault.struck = (worker.pid,), time.time()
        await asyncio.sleep(SESSION_SECONDS + self._random.uniform(0.1, 1.5))
        worker.process.send_signal(signal.SIGCONT)
        await self._resumption(fault, [], time.time())

    async def _stop(self, fault, count=1):
        workers = self._apply_batch(count)
        for worker in workers:
            worker.process.terminate()
        await self._resumption(fault, workers)
        await until(lambda: all(worker.ended for worker in workers), "stopped workers to end")
        if failed := [worker for worker in workers if worker.process.returncode]:
            raise Stuck(f"A stopped worker failed:\n{failed[0].log.read_text()}")

    async def _two_stops(self, fault):
        await self._stop(fault, 2)

    async def _wipe(self, fault):
        """Under a running worker, which finds out at the next rebalance."""
        shutil.rmtree(self._random.choice(self._fleet.live).folder, ignore_errors=True)

    async def _kill_broker(self, fault):
        self._broker.kill()
        fault.victims = tuple(worker.pid for worker in self._fleet.live)
        await asyncio.to_thread(self._broker.start)
        fault.struck = time.time()
        await self._resumption(fault, [], fault.struck)

    async def _compact(self, fault):
        """Returns when the broker has cleaned a partition of each state topic."""
        before, names = self._cleaned(), {self._cluster.topic(name) for name in COMPACTED}
        await self._configure(EAGER)
        await until(lambda: names <= {line[0] for line in self._cleaned() - before}, "compaction")
        await self._configure({"delete.retention.ms": "100"})

    def _cleaned(self):
        path = self._broker.log.with_name("data") / "cleaner-offset-checkpoint"
        return {tuple(line.split()) for line in path.read_text().splitlines()[2:]} if path.exists() else set()

    async def _configure(self, changes):
        configs = {name: planned_topic(self._cluster, name)[1] | changes for name in COMPACTED}
        if changes is not EAGER:  # Stores may then catch up again, and not only be rebuilt.
            configs |= {name: planned_topic(self._cluster, name)[1] for name in ("frontier", "hosts")}
        topics = [ConfigResource(ConfigResourceType.TOPIC, self._cluster.topic(n), c) for n, c in configs.items()]
        async with self._cluster.admin() as admin:
            await admin.alter_configs(topics)

    def _apply_batch(self, count):
        workers = self._random.sample(self._fleet.live, count)
        self._fleet.live = [worker for worker in self._fleet.live if worker not in workers]
        return workers

    def _fetchers(self, since):
        return {request.worker for request in self._sites.log[-2000:] if request.began > since}

    async def _resumption(self, fault, gone, since=None):
        pids, since, firsts = {worker.pid for worker in gone}, since or fault.at, {}
        log, start = self._sites.log, len(self._sites.log)

        def resumed():
            for request in log[start:]:
                if request.began > since and request.worker not in pids:
                    firsts.setdefault(self._partitions[request.host], request.began)
            return len(firsts) == PARTITIONS

        await until(resumed, f"fetching to resume after a {fault.kind}")
        fault.resumed = max(firsts.values()) - since
