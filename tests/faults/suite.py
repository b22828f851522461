"""Three workers crawl round after round, while faults strike. The first round has none, and sets the totals."""

import asyncio
import json
import os
import random
import signal
import time
from contextlib import ExitStack

import trustme

from crawlpipe.kafka.admin.topic_layout import apply_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.pipeline import open_pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.worker_settings import KafkaSettings
from crawlpipe.runtime.local.kafka.broker import LocalBroker
from tests.faults.crawls import Crawls
from tests.faults.evidence import judged
from tests.faults.fleet import SIZE, Fleet, until
from tests.faults.process_faults import configure_state_topics
from tests.faults.saboteur import KINDS, Saboteur
from tests.faults.scene import PARTITIONS, Scene
from tests.faults.server import serving
from tests.faults.sites import Sites
from tests.support.commands import Installation
from tests.support.links import linked_broker
from tests.support.wall_clock import WallClock

PAGES, FEW_PAGES = 40, 12  # On a host. Each round costs an `export`, so a long run has larger ones.


class _Broker(LocalBroker):
    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        self._launched().process.wait()


def run_suite(folder, seed, count=None, kinds=KINDS, say=lambda line: None):
    """Strikes `count` faults, or else each kind once. Only the workers use the link and the clock that can step."""
    with ExitStack() as stack:
        broker, link = stack.enter_context(linked_broker(folder, {"log.cleaner.backoff.ms": "100"}, _Broker))
        workers, authority = Installation(folder, link.address), trustme.CA()
        authority.cert_pem.write_to_path(folder / "ca.pem")
        fleet = stack.enter_context(Fleet(workers, folder / "ca.pem"))
        parts = random.Random(seed), fleet, broker, link, WallClock(workers)
        return asyncio.run(_run(Installation(folder, broker.address), parts, authority, count, kinds, say))


async def _run(installation, parts, authority, count, kinds, say):
    cluster = Cluster(installation.broker, settings=KafkaSettings(partitions=PARTITIONS))
    layout, _ = await apply_topics(cluster)
    await configure_state_topics(cluster)
    sites = Sites(PAGES if count and count > 50 else FEW_PAGES)
    async with serving(sites, authority) as servers, open_pipeline(cluster, layout) as pipeline:
        scene = Scene(*parts, cluster, sites, servers, Crawls(pipeline, sites))
        saboteur = Saboteur(scene, kinds)
        try:
            async with TaskGroup() as tasks:
                await pipeline.follow_tables(tasks)
                tasks.spawn(scene.fleet.watch())
                await tasks.watch(_crawl(tasks, scene, saboteur, count, say))
        finally:
            for name, entries in {"requests": sites.log, "faults": saboteur.faults}.items():
                (installation.folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(vars(e))}\n" for e in entries))
        return await judged(installation, pipeline, sites, saboteur.faults, scene.crawls)


async def _crawl(tasks, scene, saboteur, count, say):
    crawls = scene.crawls
    for _ in range(SIZE):
        scene.fleet.start()
    await scene.fleet.running()
    await crawls.add_round()
    await crawls.finish()
    await crawls.add_round()
    feeding, began = tasks.spawn(crawls.keep_busy()), time.time()
    await until(lambda: crawls.rounds > 2, "the crawl to get going")
    while len(saboteur.faults) < count if count else not saboteur.dealt_all:
        fault = await saboteur.strike()
        resumed = "" if fault.resumed is None else f"resumed in {fault.resumed:.1f} s"
        words = ", ".join(filter(None, (fault.kind, fault.detail, resumed)))
        say(f"{len(saboteur.faults):4} at {fault.at - began:5.1f} s: {words}")
    crawls.enough = True
    await feeding
    await crawls.finish()
