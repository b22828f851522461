"""The same faults, with an operator's commands mixed in, on two crawls of one web."""

import random
from collections import Counter

import pytest

from crawlpipe.frontier.records import OrderState
from crawlpipe.model.frontier_messages import HostCommand
from tests.simulation.test_faults import HOSTS, SETTINGS, Chaos, assert_polite, random_web
from tests.support.memory import World

CRAWLS = ("default", "other")
STEPS, STEPS_PER_COMMAND = 2500, 40


class Operator:
    """No command shortens a delay, so the test's politeness holds throughout."""

    def __init__(self, world, rng, urls):
        self._world, self._rng, self._urls = world, rng, urls
        self.seeds = {name: [] for name in CRAWLS}

    def seed(self, name):
        ids = self.seeds[name]
        ids.append(f"{self._world.named(name).id} {len(ids)}")
        self._world.seed(self._rng.choice(self._urls), crawl=name, id=ids[-1], refetch=self._rng.random() < 0.3)

    async def command(self):
        world, rng = self._world, self._rng
        name, host = rng.choice(CRAWLS), f"h{rng.randrange(HOSTS)}.example"
        match rng.choices(range(7), [6, 6, 3, 4, 3, 1, 1])[0]:
            case 0:
                self.seed(name)
            case 1:
                world.configure(name, state=rng.choice(["paused", "cancelled", "running", "running", "running"]))
            case 2:
                world.configure(name, f"scope.{rng.choice(['max_pages', 'max_pages_per_host'])}={rng.randint(1, 60)}")
            case 3:
                wish = rng.choice([{"block": True}, {"delay": 2.0}, {"hold_until": world.now + 10**6}])
                world.tell(HostCommand(host, **wish))
            case 4:
                world.tell(HostCommand(host, clear=True))
            case 5:
                world.configure(name, f"politeness.delay={rng.choice([0.5, 1, 3])}")
            case 6:
                world.configure(name, incarnation=world.named(name).incarnation + 1, state="forgotten")
                self.seeds[name] = []

    def resume_all(self):
        for name in CRAWLS:
            if self._world.named(name).state == "paused":
                self._world.configure(name, state="running")


@pytest.mark.parametrize("seed", range(15))
async def test_commands_among_faults_leave_no_order_open_and_no_seed_unanswered(seed):
    rng = random.Random(seed)
    web, _ = random_web(rng)
    world = World(web, *SETTINGS, partitions=3)
    world.configure("other", *SETTINGS)
    chaos, operator = Chaos(world, rng), Operator(world, rng, [url for url in web if "robots" not in url])
    for name in CRAWLS * 2:
        operator.seed(name)
    for step in range(STEPS):
        await (chaos.step() if step % STEPS_PER_COMMAND else operator.command())
    operator.resume_all()
    await chaos.calm_down()

    entries, finals = world.entries(), world.finals()
    assert {entry.state for entry in entries} <= {OrderState.DONE}
    assert {each.order.crawl_id for each in entries if not each.order.robots_target} <= {
        world.named(n).id for n in CRAWLS
    }
    for name in CRAWLS:
        results, summary = [each for each in finals if each["crawl"] == name], world.summary(name)
        answered = Counter(each["seed_id"] for each in results if each["answers_seed"])
        assert set(answered.values()) <= {1}
        assert set(answered) >= set(operator.seeds[name])
        assert (summary.open, summary.done) == (0, len(results))
        assert len(results) <= summary.admitted  # An order that a higher budget reopens is admitted again.
    assert_polite(world, chaos.unheard)
    assert not any(partition.frontier.unsaved for partition in world.partitions)
