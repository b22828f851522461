"""Faults of the workers' links to the broker, and of their clock."""

import asyncio
import time

from crawlpipe.agents.fetch.lease import START_SECONDS
from crawlpipe.kafka.cluster import worker_name
from tests.faults.fleet import Stuck, until

SILENCE_LOGGED = "has been silent for"
STEPPED_SECONDS = 2.0  # Long enough for every host's delay, so that all of them meet the step.


async def silence(scene, fault):
    """The open connections of one worker, or of all. Each must say so in its log."""
    workers = scene.random.choice([scene.fleet.live, [scene.random.choice(scene.fleet.live)]])
    before = [worker.log.read_text().count(SILENCE_LOGGED) for worker in workers]
    if not all(scene.link.silence(worker_name(worker.pid)) for worker in workers):
        raise Stuck("A worker has no connection through the link.")
    fault.victims, fault.struck = tuple(worker.pid for worker in workers), time.time() + START_SECONDS
    fault.detail = f"{len(workers)} of the workers"
    await scene.resumption(fault, fault.struck)
    fault.resumed += fault.struck - fault.at
    for worker, count in zip(workers, before, strict=True):
        await until(lambda w=worker, n=count: w.log.read_text().count(SILENCE_LOGGED) > n, "a silence to be logged")


async def slow_link(scene, fault):
    latency, rate = scene.random.uniform(0.05, 0.5), scene.random.uniform(100_000, 1_000_000)
    fault.detail = f"{latency:.2f} s each way, {rate / 1000:.0f} KB/s"
    with scene.link.slowed(latency, rate):
        await asyncio.sleep(scene.random.uniform(2, 6))
    fault.victims, fault.struck = scene.fleet.pids, time.time()  # A handover may have run out of time.
    await scene.resumption(fault, fault.struck)


async def step_clock(scene, fault, offset):
    scene.clock.set_offset(offset)
    # A step ahead looks like a sleep, after which a worker cuts its open requests.
    fault.clock_offset, fault.victims, fault.struck = offset, scene.fleet.pids, time.time()
    await asyncio.sleep(STEPPED_SECONDS)
    await scene.resumption(fault, time.time())
