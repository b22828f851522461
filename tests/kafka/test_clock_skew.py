"""Kafka 4 refuses records from more than an hour in its future."""

import subprocess

from tests.support.processes import eventually
from tests.support.wall_clock import WallClock
from tests.support.web import page


def test_a_worker_whose_clock_is_refused_says_so_and_loses_nothing(installation, web):
    paths = [f"/{n}" for n in range(20)]
    site, clock = web.site({"/": page(*paths)} | dict.fromkeys(paths, page())), WallClock(installation)
    installation.run("seed", site.url(), "--name", "news", "--set", "politeness.delay=0.1")
    with installation.started("worker", stderr=subprocess.PIPE) as worker:
        eventually(lambda: len(site.paths) > 3)
        clock.set_offset(2 * 3600)
        assert worker.wait(30) == 1
        assert "this machine's clock" in worker.stderr.read().splitlines()[-1]
    assert "this machine's clock" in installation.run("seed", site.url("/1"), "--name", "news", code=1).stderr

    clock.set_offset(0)
    with installation.started("worker"):
        assert installation.crawl("news", site.url())["totals"]["successful"] == {"http_200": 21}
