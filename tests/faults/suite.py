"""Three workers crawl round after round, while faults strike. The first round has none, and sets the totals.

Beside them run crawls that keep documents. The first of those has no faults either.
"""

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
from tests.faults.aim import Aim
from tests.faults.crawls import Crawls
from tests.faults.evidence import judged
from tests.faults.fleet import SIZE, Fleet, until
from tests.faults.index_crawls import IndexCrawls
from tests.faults.index_site import IndexSite
from tests.faults.process_faults import configure_topics
from tests.faults.saboteur import KINDS, Saboteur
from tests.faults.scene import PARTITIONS, Scene
from tests.faults.server import serving
from tests.faults.sites import Sites
from tests.support.commands import Installation
from tests.support.links import linked_broker
from tests.support.wall_clock import WallClock
from tests.support.web import Web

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
        parts = random.Random(seed), fleet, broker, link, WallClock(workers), Aim(workers, seed if count else 0)
        index_site = IndexSite(stack.enter_context(Web()))
        return asyncio.run(_run(Installation(folder, broker.address), parts, authority, index_site, count, kinds, say))


async def _run(installation, parts, authority, index_site, count, kinds, say):
    cluster = Cluster(installation.broker, settings=KafkaSettings(partitions=PARTITIONS))
    layout, _ = await apply_topics(cluster)
    sites = Sites(PAGES if count and count > 50 else FEW_PAGES)
    async with serving(sites, authority) as servers, open_pipeline(cluster, layout) as pipeline:
        await pipeline.require("documents")
        await configure_topics(cluster)
        crawls = Crawls(pipeline, sites), IndexCrawls(pipeline, index_site, steady=bool(count))
        scene = Scene(*parts, cluster, sites, servers, *crawls)
        saboteur = Saboteur(scene, kinds)
        try:
            async with TaskGroup() as tasks:
                await pipeline.follow_tables(tasks)
                tasks.spawn(scene.fleet.watch())
                await tasks.watch(_crawl(tasks, scene, saboteur, count, say))
        finally:
            for name, entries in {"requests": sites.log, "faults": saboteur.faults}.items():
                (installation.folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(vars(e))}\n" for e in entries))
        return await judged(installation, pipeline, scene, saboteur.faults)


async def _crawl(tasks, scene, saboteur, count, say):
    crawls = scene.crawls
    for _ in range(SIZE):
        scene.fleet.start()
    await scene.fleet.running()
    await crawls.add_round()
    await asyncio.gather(crawls.finish(), scene.index_crawls.run_calmly())
    await crawls.add_round()
    indexing = tasks.spawn(scene.index_crawls.keep_busy())
    feeding, began = tasks.spawn(crawls.keep_busy()), time.time()
    await until(lambda: crawls.rounds > 2 and scene.index_crawls.ready, "the crawl to get going")
    while len(saboteur.faults) < count if count else not saboteur.dealt_all:
        fault = await saboteur.strike()
        resumed = "" if fault.resumed is None else f"resumed in {fault.resumed:.1f} s"
        words = ", ".join(filter(None, (fault.kind, fault.detail, resumed)))
        say(f"{len(saboteur.faults):4} at {fault.at - began:5.1f} s: {words}")
    crawls.enough = True
    scene.index_crawls.begin_no_more()
    await feeding
    await crawls.finish()
    await indexing
