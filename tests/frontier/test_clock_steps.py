"""A clock that steps stops no fetching, and cuts no wait short."""

import pytest

from crawlpipe.model.frontier_messages import HostCommand
from crawlpipe.model.messages import rfc3339
from tests.support.memory import START, Answer, World, page

A = "http://a.example"
BUSY = Answer(429, headers=(("Retry-After", "100"),))
WEB = {f"{A}/": page(*"123456")} | {f"{A}/{n}": page() for n in "123456"} | {f"{A}/3": [BUSY, page()]}
STEPS = [-3600, 3600, -365 * 86_400, 365 * 86_400]


async def restart(world, keep_store):
    for partition in world.partitions:
        await partition.kill()
        partition.restart(keep_store)


@pytest.mark.parametrize("after", [3, 50])
@pytest.mark.parametrize("step", STEPS)
async def test_a_step_changes_no_gap_between_requests(step, after):
    calm = await World(WEB, "politeness.delay=2").seed(f"{A}/").run()
    world = await World(WEB, "politeness.delay=2").seed(f"{A}/").run(after)
    world.step_clock(step)
    assert (await world.run()).gaps("a.example") == calm.gaps("a.example")


@pytest.mark.parametrize("step", STEPS)
async def test_the_next_owner_keeps_a_hold_from_before_a_step(step):
    world = await World(WEB, "politeness.delay=2").seed(f"{A}/").run(50)
    world.step_clock(step)
    await restart(await world.run(1), keep_store=False)
    assert max((await world.run()).gaps("a.example")) == 100


async def test_a_step_ahead_that_is_corrected_while_no_worker_runs_stops_nothing():
    world = World(WEB, "politeness.delay=2")
    world.step_clock(3600)
    await restart(world, keep_store=False)
    await world.seed(f"{A}/").run(50)
    world.clock.stepped = 0
    await restart(world, keep_store=True)
    await world.run()
    assert 100 <= max(world.gaps("a.example")) < 150
    assert world.summary().done == 7


@pytest.mark.parametrize("step", STEPS)
async def test_results_and_an_operators_hold_go_by_the_time_of_day(step):
    world = await World(WEB, "politeness.delay=2").run(1)
    world.step_clock(step)
    world.tell(HostCommand("a.example", hold_until=world.clock.now() + 30))
    await world.seed(f"{A}/").run()
    busy = next(each for each in world.requests if each.url.endswith("/3"))
    assert world.requests[0].began == START + 31
    assert world.tries(f"{A}/3")[0]["retry_at"] == rfc3339(busy.ended + step + 100)
    assert sum("robots" in each.url for each in world.requests) == 1
