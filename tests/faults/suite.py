"""Three workers crawl round after round, while faults strike. The first round has none, and sets the totals."""

import asyncio
import json
import os
import random
import signal
import subprocess
import time
from contextlib import ExitStack

from crawlpipe.inputs.config.load import load_config
from crawlpipe.kafka.admin.topic_layout import apply_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.kafka.pipeline import open_pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.responses import decode_response
from crawlpipe.model.seeds import Seed
from crawlpipe.model.worker_settings import KafkaSettings
from crawlpipe.runtime.control.submit import submit_seeds
from crawlpipe.runtime.control.update_crawl import store_crawl, with_changes
from crawlpipe.runtime.local.kafka.broker import LocalBroker
from tests.faults.faults import KINDS, PARTITIONS, Saboteur
from tests.faults.fleet import SIZE, Fleet, until
from tests.faults.judge import judge
from tests.faults.sites import ATTEMPTS, DELAY, Sites
from tests.support.commands import COMMAND, Installation
from tests.support.kafka import free_port

EVERY_KIND_ONCE = len(KINDS) + 4  # Four workers leave, and so four join.
SETTINGS = ["scope.mode=any", f"politeness.delay={DELAY}", f"retry.attempts={ATTEMPTS}", "retry.backoff=0.3"]


class _Broker(LocalBroker):
    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        self._launched().process.wait()


def run_suite(folder, seed, count, say=lambda line: None):
    with ExitStack() as stack:
        broker = stack.enter_context(_Broker(folder, free_port(), {"log.cleaner.backoff.ms": "100"}))
        installation = Installation(folder, broker.address)
        fleet = stack.enter_context(Fleet(installation))
        return asyncio.run(_run(installation, broker, fleet, random.Random(seed), count, say))


async def _run(installation, broker, fleet, random, count, say):
    cluster = Cluster(broker.address, settings=KafkaSettings(partitions=PARTITIONS))
    layout, _ = await apply_topics(cluster)
    async with Sites(2 if count <= EVERY_KIND_ONCE else 20) as sites, open_pipeline(cluster, layout) as pipeline:
        rounds, saboteur = _Rounds(pipeline, sites), Saboteur(random, fleet, broker, cluster, sites)
        try:
            async with TaskGroup() as tasks:
                await pipeline.follow_tables(tasks)
                tasks.spawn(_watch(fleet))
                await tasks.watch(_crawl(tasks, rounds, fleet, saboteur, count, say))
        finally:
            logs = {"requests": sites.log, "faults": saboteur.faults}
            for name, entries in logs.items():
                (installation.folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(vars(e))}\n" for e in entries))
        return await _judged(installation, pipeline, sites, saboteur.faults, rounds.count)


async def _watch(fleet):
    while True:
        fleet.check()
        await asyncio.sleep(0.2)


async def _crawl(tasks, rounds, fleet, saboteur, count, say):
    for _ in range(SIZE):
        fleet.start()
    await until(lambda: all("Running" in each.log.read_text() for each in fleet.live), "the workers to start")
    await rounds.add()
    await rounds.finish()
    await rounds.add()
    feeding, began = tasks.spawn(rounds.keep_busy()), time.time()
    await until(lambda: rounds.count > 2, "the crawl to get going")
    for number in range(1, count + 1):
        fault = await saboteur.strike()
        resumed = "" if fault.resumed is None else f", resumed in {fault.resumed:.1f} s"
        say(f"{number:4} at {fault.at - began:5.1f} s: {fault.kind}{resumed}")
    rounds.enough = True
    await feeding
    await rounds.finish()


class _Rounds:
    def __init__(self, pipeline, sites):
        self._pipeline, self._sites = pipeline, sites
        self.count, self.enough = 0, False

    async def add(self):
        name, changes = f"round-{self.count}", load_config(None, SETTINGS).crawl
        await store_crawl(self._pipeline, with_changes(self._pipeline.crawls.named(name), changes))
        await submit_seeds(self._pipeline, [Seed(self._sites.seed(self.count), crawl=name, id="hub")])
        self.count += 1

    async def keep_busy(self):
        """Rounds overlap, so that every partition always has work, and a silence is a worker's fault."""
        share = self._sites.endings(0).total() // 3
        while not self.enough:
            if self._sites.served[str(self.count - 1)] > share:
                await self.add()
            await asyncio.sleep(0.1)

    async def finish(self):
        crawls = [self._pipeline.crawls.named(f"round-{round}") for round in range(self.count)]
        await until(lambda: all(self._pipeline.is_finished(crawl) for crawl in crawls), "the crawls to finish")


async def _judged(installation, pipeline, sites, faults, rounds):
    turns = {}
    async for record in _records(pipeline, "fetched"):
        response, _ = decode_response(record.value)
        for serial in response.exchange.values("x-serial") if response.exchange else ():
            turns[int(serial)] = response.turn.key, response.turn.number
    events = [json.loads(record.value) async for record in _records(pipeline, "events")]
    cores = asyncio.Semaphore(2)

    async def command(*arguments):
        async with cores:
            options = {"env": installation.env, "capture_output": True, "text": True, "timeout": 200}
            return await asyncio.to_thread(subprocess.run, [*COMMAND, *arguments], **options)

    audit, *exports = await asyncio.gather(command("audit"), *(command("export", f"round-{n}") for n in range(rounds)))
    rows = {round: [json.loads(line) for line in each.stdout.splitlines()] for round, each in enumerate(exports)}
    report = judge(sites, faults, turns, events, rows)
    report.breaches["failures of audit and export"] = [
        each.stdout[-1500:] + each.stderr for each in (audit, *exports) if each.returncode
    ]
    return report


async def _records(pipeline, topic):
    starts, ends = await pipeline.offsets.starts(topic), await pipeline.offsets.ends(topic)
    async for records in read_range(pipeline.cluster, topic, starts, ends):
        for record in records:
            yield record
