"""Faults of the workers' and the broker's processes and files."""

import asyncio
import shutil
import signal
import time
from functools import partial
from random import Random

from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from crawlpipe.kafka.admin.create_topics import planned_topic
from crawlpipe.kafka.consume.group_consumer import SESSION_SECONDS
from crawlpipe.model.messages import Message
from tests.faults.fleet import SIZE, Stuck, until

COMPACTED = ("frontier", "hosts", "progress", "document-state")
TIMED = ("documents", "events")  # The judge compares the times of their records.
KEEPING_DELETIONS = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
# With so short a life for deletions, compaction also empties the markers of transactions.
EAGER = KEEPING_DELETIONS | {"delete.retention.ms": "100"}
# Kafka ends a segment by its records' times, so after a step of the workers' clock it could not be made to compact.
BROKERS_TIME = {"message.timestamp.type": "LogAppendTime"}


async def join(scene, fault):
    """The last one to join is waited for only now and then, so that faults also hit rebalances."""
    scene.fleet.start(partial(next(scene.store_fates), Random(scene.random.random())))
    wait, pids = scene.random.random() < 0.5, set(scene.fleet.pids)
    if len(pids) == SIZE:
        await scene.fleet.running()
    if len(pids) == SIZE and wait:
        await until(lambda: pids <= _fetchers(scene, fault.at), "new workers to fetch")


def _fetchers(scene, since):
    return {request.worker for request in scene.sites.log[-2000:] if request.began > since}


async def kill(scene, fault):
    worker, _ = await scene.aim.reach(scene, fault)
    scene.fleet.live.remove(worker := worker or scene.random.choice(scene.fleet.live))
    worker.process.kill()
    fault.victims, fault.struck = (worker.pid,), time.time()
    await scene.resumption(fault, fault.at, fault.victims)


async def pause(scene, fault):
    worker, partition = await scene.aim.reach(scene, fault)
    worker = worker or scene.random.choice(scene.fleet.live)
    worker.process.send_signal(signal.SIGSTOP)
    fault.victims, fault.struck = (worker.pid,), time.time()
    await asyncio.sleep(SESSION_SECONDS + scene.random.uniform(0.1, 1.5))
    if partition:
        await scene.aim.wait_for_next_owner(worker, partition)
    worker.process.send_signal(signal.SIGCONT)
    await scene.resumption(fault, time.time())
    await _stop_workers(_take_out(scene, len(scene.fleet.live) - SIZE))  # Aiming may have added one.


async def stop(scene, fault):
    """If it is aimed, another worker stops, so that the one with the waiting poll has to go on."""
    waiting, _ = await scene.aim.reach(scene, fault)
    await stop_some(scene, fault, 1, waiting)


async def stop_some(scene, fault, count, spared=None):
    workers = _take_out(scene, count, spared)
    await asyncio.gather(_stop_workers(workers), scene.resumption(fault, fault.at, [each.pid for each in workers]))


async def _stop_workers(workers):
    for worker in workers:
        worker.process.terminate()
    await until(lambda: all(worker.ended for worker in workers), "stopped workers to end")
    if failed := [worker for worker in workers if worker.process.returncode]:
        raise Stuck(f"A stopped worker failed:\n{failed[0].log.read_text()}")


def _take_out(scene, count, spared=None):
    workers = scene.random.sample([worker for worker in scene.fleet.live if worker is not spared], count)
    scene.fleet.live = [worker for worker in scene.fleet.live if worker not in workers]
    return workers


async def wipe(scene, fault):
    """Under a running worker, which finds out at the next rebalance."""
    shutil.rmtree(scene.random.choice(scene.fleet.live).folder, ignore_errors=True)


async def kill_broker(scene, fault):
    frozen, _ = await scene.aim.reach(scene, fault)
    scene.broker.kill()
    if frozen:
        frozen.process.send_signal(signal.SIGCONT)
    fault.victims = scene.fleet.pids
    await asyncio.to_thread(scene.broker.start)
    fault.struck = time.time()
    await scene.resumption(fault, fault.struck)


async def compact(scene, fault):
    """Returns when the broker has cleaned a partition of each state topic."""
    before, names = _cleaned(scene.broker), {scene.cluster.topic(name) for name in COMPACTED}
    await configure_topics(scene.cluster, **dict.fromkeys(COMPACTED, EAGER) | {"document-state": KEEPING_DELETIONS})

    def is_cleaned():
        scene.index_crawls.hurry()  # Only a new record ends a segment.
        return names <= {line[0] for line in _cleaned(scene.broker) - before}

    await until(is_cleaned, "compaction")
    # Stores may then catch up again, and not only be rebuilt.
    await configure_topics(scene.cluster, progress={"delete.retention.ms": "100"})


async def compact_documents(pipeline, broker):
    """Returns when the broker has cleaned all of `documents`. A record for no crawl ends each partition's segment."""
    await configure_topics(pipeline.cluster, documents=EAGER)
    topic, ends = pipeline.cluster.topic("documents"), await pipeline.offsets.high_watermarks("documents")
    await asyncio.sleep(0.2)
    await pipeline.producer.publish([Message("documents", "", None, partition) for partition in ends])
    wanted = {(topic, str(partition), str(end)) for partition, end in ends.items() if end}
    await until(lambda: wanted <= _cleaned(broker), "the documents to be compacted")


def _cleaned(broker):
    path = broker.log.with_name("data") / "cleaner-offset-checkpoint"
    return {tuple(line.split()) for line in path.read_text().splitlines()[2:]} if path.exists() else set()


async def configure_topics(cluster, **changes):
    names = (*COMPACTED, *TIMED)
    configs = {name: planned_topic(cluster, name)[1] | BROKERS_TIME | changes.get(name, {}) for name in names}
    topics = [ConfigResource(ConfigResourceType.TOPIC, cluster.topic(name), each) for name, each in configs.items()]
    async with cluster.admin() as admin:
        await admin.alter_configs(topics)
