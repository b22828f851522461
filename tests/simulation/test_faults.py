"""The real agents and partition loops, through random delays, duplicates and crashes."""

import math
import random
from collections import Counter

import pytest

from crawlpipe.agents.fetch.response_batcher import response_message
from crawlpipe.frontier.records import OrderState
from crawlpipe.model.responses import decode_response
from crawlpipe.model.urls import host_of
from tests.support.memory import Answer, World, moved, page

HOSTS, PAGES, DELAY, HOLD = 5, 8, 0.5, 7
SETTINGS = ("scope.mode=any", "retry.attempts=3", "retry.backoff=2", f"politeness.delay={DELAY}")
FAULT_STEPS = 2500


class Crash(Exception):
    pass


def random_web(rng):
    """Each URL ends the same way however often it is asked for. Redirects lead where no link does."""
    urls = [f"http://h{host}.example/{n}" for host in range(HOSTS) for n in range(PAGES)]
    web = {"http://h0.example/robots.txt": Answer(200, "User-agent: *\nDisallow: /3")}
    web["http://h1.example/robots.txt"] = moved(301, "http://h0.example/robots.txt")
    for number, url in enumerate(urls):
        linked, target = page(*rng.sample(urls, 4)), f"http://h{rng.randrange(HOSTS)}.example/moved-{number}"
        busy = Answer(429, headers=(("Retry-After", str(HOLD)),))
        web[target] = linked
        web[url] = rng.choice(
            [linked] * 4 + [moved(302, target)] * 2 + [[Answer(408), linked], [busy, linked], Answer(500), Answer(404)]
        )
    return web, rng.sample(urls, 5)


class Chaos:
    def __init__(self, world, rng):
        self._world, self._rng = world, rng
        self._late = []  # Responses that a paused worker will still write.
        self.unheard = set()  # Requests whose responses were not in `fetched` when their worker died.
        for partition in world.partitions:
            partition.slow_checkpoints = True

    async def step(self):
        world, rng = self._world, self._rng
        partition, topic = rng.choice(world.partitions), rng.choice(list(world.agents))
        match rng.choices(range(9), [30, 20, 20, 20, 30, 1, 2, 2, 1])[0]:
            case 0:
                await world.handle(topic, rng.randint(1, 4))
            case 1:
                await partition.deliver_orders(rng.randint(1, 6))
            case 2:
                partition.write_responses()
            case 3:
                world.clock.move_to(world.now + rng.expovariate(4))
            case 4:
                partition.advance_checkpoint()
            case 5:
                await self._crash_owner(partition)
            case 6:
                await self._crash_agent(topic)
            case 7:
                committed = world.log.committed[topic]
                world.log.commit(topic, rng.randint(max(0, committed - 5), committed))
            case 8 if self._late:
                world.log.append(response_message(*self._late.pop(), 0, world.log.limit))
        await world.settle()

    async def calm_down(self, seconds=math.inf):
        for partition in self._world.partitions:
            partition.slow_checkpoints = False
            partition.advance_checkpoint()
        await self._world.run(seconds)

    async def _crash_owner(self, partition):
        """Its open requests are aborted, and the responses that it holds are lost, or are written long after."""
        world, requests = self._world, partition.http.requests
        await partition.kill()
        self.unheard |= {(each.url, each.began) for each in requests} - {(e.url, e.began) for e in exchanges(world)}
        self._late += [each for each in partition.responses if self._rng.random() < 0.5]
        world.clock.move_to(max((each.ended for each in requests), default=0))
        partition.restart(keep_store=self._rng.random() < 0.5)

    async def _crash_agent(self, topic):
        """It dies between two of its writes, and its successor remembers nothing."""
        log, writes = self._world.log, iter(range(self._rng.randrange(6)))

        def append(message):
            if next(writes, None) is None:
                raise Crash
            return type(log).append(log, message)

        log.append = append
        try:
            await self._world.handle(topic, 4)
        except Crash:
            self._world.agents[topic] = self._world.new_agents()[topic]
        del log.append


def seeded(web, seeds):
    world = World(web, *SETTINGS, partitions=3)
    for number, url in enumerate([*seeds, seeds[0]]):
        world.seed(url, id=number)
    return world


def endings(world):
    """A seed for a URL that a link reached first is `already_seen`, and which comes first is a matter of timing."""
    return {(each["url"], each["group"], each["reason"]) for each in world.finals() if each["reason"] != "already_seen"}


def exchanges(world):
    return filter(None, (decode_response(record.value)[0].exchange for record in world.log.topics["fetched"][0]))


def assert_polite(world, unheard):
    busy = {(each.url, each.began) for each in exchanges(world) if each.status == 429} - unheard
    allowed = {}
    for request in world.requests:
        assert request.began >= allowed.get(host_of(request.url), 0) - 1e-4
        allowed[host_of(request.url)] = request.ended + (HOLD if (request.url, request.began) in busy else DELAY)


@pytest.mark.parametrize("seed", range(40))
async def test_faults_change_no_ending_and_break_no_politeness(seed):
    rng = random.Random(seed)
    web, seeds = random_web(rng)
    calm, world = await seeded(web, seeds).run(), seeded(web, seeds)
    chaos = Chaos(world, rng)
    for _ in range(FAULT_STEPS):
        await chaos.step()
    await chaos.calm_down()

    finals, summary = world.finals(), world.summary()
    assert endings(world) == endings(calm)
    assert {entry.state for entry in world.entries()} == {OrderState.DONE}
    assert len({each["id"] for each in finals}) == len(finals) == summary.done == summary.admitted
    assert Counter(each["reason"] for each in finals) == sum(map(Counter, summary.totals.values()), Counter())
    assert sorted(each["seed_id"] for each in finals if each["answers_seed"]) == list(range(len(seeds) + 1))
    counted = sum(entry.attempts for entry in world.entries())
    assert 0 <= len(world.requests) - counted <= len(chaos.unheard)
    assert_polite(world, chaos.unheard)
    assert not any(partition.frontier.unsaved for partition in world.partitions)
