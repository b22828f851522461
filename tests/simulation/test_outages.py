"""Sites that go down again and again, beside broken pages, pauses and crashes."""

import random

import pytest

from crawlpipe.frontier.records import OrderState
from tests.frontier.test_outages import DAY, DOWN, A, B, C, site, take_down
from tests.simulation.test_faults import Chaos
from tests.support.memory import World

PAGES = 30


@pytest.mark.parametrize("seed", range(15))
async def test_no_good_page_is_lost_and_the_crawls_end(seed):
    rng, origins, crawls = random.Random(seed), (A, B, C), ("default", "other")
    web = {url: answer for origin in origins for url, answer in site(origin, PAGES).items()}
    broken = {f"{A}/{n}" for n in range(rng.randrange(10), 10)}
    world = World(web | dict.fromkeys(broken, DOWN["502"]), f"politeness.connections={rng.choice([1, 4])}")
    for crawl in crawls:
        for origin in origins:
            world.seed(f"{origin}/", crawl=crawl)
    for _ in range(4):
        start, down = rng.uniform(4, 200), tuple(rng.sample(origins, rng.randint(1, 3)))
        answer = DOWN[rng.choice(list(DOWN))]
        take_down(world, answer, start, start + rng.uniform(1, 400), lambda url, down=down: url.startswith(down))
    await world.run(4)
    for _ in range(8):
        world.configure(rng.choice(crawls), state=rng.choice(["paused", "running"]))
        chaos = Chaos(world, rng)
        for _ in range(100):
            await chaos.step()
        await chaos.calm_down(rng.uniform(0, 100))
    for crawl in crawls:
        world.configure(crawl, state="running")
    await world.run(DAY)

    good = sorted((each["crawl"], each["url"]) for each in world.finals() if each["group"] == "successful")
    assert good == sorted((crawl, url) for crawl in crawls for url in web.keys() - broken)
    assert {entry.state for entry in world.entries()} == {OrderState.DONE}
