"""Faults of the workers' and the broker's processes and files."""

import asyncio
import shutil
import signal
import time

from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from crawlpipe.kafka.admin.create_topics import planned_topic
from crawlpipe.kafka.consume.group_consumer import SESSION_SECONDS
from tests.faults.fleet import SIZE, Stuck, until

COMPACTED = ("frontier", "hosts", "progress")
# With so short a life for deletions, compaction also empties the markers of transactions.
EAGER = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "100"}
# Kafka ends a segment by its records' times, so after a step of the workers' clock it could not be made to compact.
BROKERS_TIME = {"message.timestamp.type": "LogAppendTime"}


async def join(scene, fault):
    """The last one to join is waited for only now and then, so that faults also hit rebalances."""
    scene.fleet.start()
    wait, pids = scene.random.random() < 0.5, set(scene.fleet.pids)
    if len(pids) == SIZE:
        await scene.fleet.running()
    if len(pids) == SIZE and wait:
        await until(lambda: pids <= _fetchers(scene, fault.at), "new workers to fetch")


def _fetchers(scene, since):
    return {request.worker for request in scene.sites.log[-2000:] if request.began > since}


async def kill(scene, fault):
    (worker,) = _take_out(scene, 1)
    worker.process.kill()
    fault.victims, fault.struck = (worker.pid,), time.time()
    await scene.resumption(fault, fault.at, fault.victims)


async def pause(scene, fault):
    worker = scene.random.choice(scene.fleet.live)
    worker.process.send_signal(signal.SIGSTOP)
    fault.victims, fault.struck = (worker.pid,), time.time()
    await asyncio.sleep(SESSION_SECONDS + scene.random.uniform(0.1, 1.5))
    worker.process.send_signal(signal.SIGCONT)
    await scene.resumption(fault, time.time())


async def stop(scene, fault, count=1):
    workers = _take_out(scene, count)
    for worker in workers:
        worker.process.terminate()
    await scene.resumption(fault, fault.at, [worker.pid for worker in workers])
    await until(lambda: all(worker.ended for worker in workers), "stopped workers to end")
    if failed := [worker for worker in workers if worker.process.returncode]:
        raise Stuck(f"A stopped worker failed:\n{failed[0].log.read_text()}")


def _take_out(scene, count):
    workers = scene.random.sample(scene.fleet.live, count)
    scene.fleet.live = [worker for worker in scene.fleet.live if worker not in workers]
    return workers


async def wipe(scene, fault):
    """Under a running worker, which finds out at the next rebalance."""
    shutil.rmtree(scene.random.choice(scene.fleet.live).folder, ignore_errors=True)


async def kill_broker(scene, fault):
    scene.broker.kill()
    fault.victims = scene.fleet.pids
    await asyncio.to_thread(scene.broker.start)
    fault.struck = time.time()
    await scene.resumption(fault, fault.struck)


async def compact(scene, fault):
    """Returns when the broker has cleaned a partition of each state topic."""
    before, names = _cleaned(scene.broker), {scene.cluster.topic(name) for name in COMPACTED}
    await configure_state_topics(scene.cluster, **dict.fromkeys(COMPACTED, EAGER))
    await until(lambda: names <= {line[0] for line in _cleaned(scene.broker) - before}, "compaction")
    # Stores may then catch up again, and not only be rebuilt.
    await configure_state_topics(scene.cluster, progress={"delete.retention.ms": "100"})


def _cleaned(broker):
    path = broker.log.with_name("data") / "cleaner-offset-checkpoint"
    return {tuple(line.split()) for line in path.read_text().splitlines()[2:]} if path.exists() else set()


async def configure_state_topics(cluster, **changes):
    configs = {name: planned_topic(cluster, name)[1] | BROKERS_TIME | changes.get(name, {}) for name in COMPACTED}
    topics = [ConfigResource(ConfigResourceType.TOPIC, cluster.topic(name), each) for name, each in configs.items()]
    async with cluster.admin() as admin:
        await admin.alter_configs(topics)
