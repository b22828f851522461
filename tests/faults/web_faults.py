"""Faults that come from the web: sites that are down, and pages on which a processor crashes or hangs."""

import asyncio
import time

from tests.faults.fleet import SIZE, Stuck, until
from tests.faults.sites import HOSTS

GATEWAY_STATUSES = (502, 503, 504, 521)
MAX_DEATHS = 2 * SIZE  # For one page.


async def outage(scene, fault):
    """Of one host or all. Only an origin that has served a crawl is waited for, so no round starts meanwhile."""
    random, sites = scene.random, scene.sites
    hosts = random.choice([range(HOSTS), [random.randrange(HOSTS)]])
    how = random.choice(GATEWAY_STATUSES) if fault.kind == "gateway" else fault.kind
    seconds = 2 + 18 * random.random() ** 3
    fault.detail = f"{len(hosts)} of the hosts, {seconds:.1f} s"
    async with scene.crawls.starting:
        rounds = range(scene.crawls.rounds)
        await until(lambda: all(sites.opened[str(n)] >= {*hosts} for n in rounds), "hosts to serve every round")
        async with scene.servers.down(hosts, how):
            await asyncio.sleep(seconds)
    ended, start = time.time(), len(sites.log)
    await until(lambda: {each.host for each in sites.log[start:] if each.worker} >= {*hosts}, "an outage to end")
    fault.resumed = time.time() - ended


async def poison(scene, fault, page):
    """One page, in a crawl of its own. Workers that it takes down are replaced, as a supervisor would."""
    fleet = scene.fleet

    def finished():
        for worker in fleet.replace_ended():
            fault.victims, fault.struck = (*fault.victims, worker.pid), time.time()
        if len(fault.victims) > MAX_DEATHS:
            raise Stuck(f"The page `{page}` has taken down {len(fault.victims)} workers.")
        return scene.crawls.is_finished(name)

    with fleet.deaths_allowed():
        name = await scene.crawls.add_poison(scene.random.randrange(HOSTS), page)
        await until(finished, f"the page `{page}` to fail")
    await fleet.running()
    fault.detail = f"{len(fault.victims)} workers died"
    await scene.resumption(fault, time.time(), fault.victims)
    fault.resumed = time.time() - fault.at
