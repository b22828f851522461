import asyncio
import os
import signal

import pytest

from crawlpipe.topology import FETCH
from tests.cluster.brokers import three_brokers
from tests.support.browser import CHROMIUM, open_tab
from tests.support.commands import Installation
from tests.support.operating import page_port, request
from tests.support.processes import eventually
from tests.support.web import page


async def placement(pipeline):
    """Each partition's count of replicas, and the broker that coordinates the fetch agents."""
    async with pipeline.cluster.admin() as admin:
        topics = [topic for topic in await admin.describe_topics() if not topic["is_internal"]]
        replicas = {len(partition["replicas"]) for topic in topics for partition in topic["partitions"]}
        return replicas, await admin.find_coordinator(pipeline.cluster.group(FETCH.name))


async def shows_the_end(port, profile, pages):
    async with open_tab(f"http://127.0.0.1:{port}/", profile) as tab:
        await tab.until_text("#crawls", f"finished{pages} done")
        await tab.until_text("#health", "live")
        await tab.click(*await tab.point_at("#crawls a"))
        await tab.click(*await tab.point_at("#pages button"))
        await tab.until_text("#explanation", "It ended in successful")


@pytest.mark.kafka
def test_a_crawl_its_status_and_the_page_go_on_while_one_of_three_brokers_is_killed(tmp_path, web):
    chain = {f"/{n}": page(f"/{n + 1}") for n in range(59)} | {"/59": page()}
    sites = [web.site(chain) for _ in range(6)]
    with three_brokers(tmp_path) as brokers:
        installation = Installation(tmp_path, ",".join(broker.address for broker in brokers.values()))
        (tmp_path / "crawl.yaml").write_text("kafka: {partitions: 3, replication: 3}")
        installation.env["CRAWLPIPE_CONFIG"] = "crawl.yaml"
        installation.run("topics", "apply")
        seeds, options = [site.url("/0") for site in sites], ["--depth", 80, "--set", "politeness.delay=0.2"]
        log = tmp_path / "log"
        with log.open("w") as stderr, installation.started("worker", "--http", 0, stderr=stderr) as worker:
            with installation.started("seed", *seeds, "--name", "news", "--wait", *map(str, options)) as waiting:
                eventually(lambda: all(len(site.paths) > 2 for site in sites))
                replicas, coordinator = installation.using(placement)
                assert installation.json("status")["disk"]["topic_bytes"] > 0
                eventually(lambda: request(page_port(log), "/healthz").status == 200)
                os.kill(brokers[coordinator].pid, signal.SIGKILL)
                requests_before_kill = sum(len(site.paths) for site in sites)
                assert waiting.wait(150) == 0
            assert worker.poll() is None
            seen = installation.json("status")
            assert [each["state"] for each in seen["crawls"]] == ["finished"] and len(seen["workers"]) == 1
            if CHROMIUM:
                asyncio.run(shows_the_end(page_port(log), tmp_path / "profile", len(sites) * len(chain)))
        exported = [row["url"] for row in installation.lines("export", "news") if row["reason"] == "http_200"]
    assert replicas == {3}
    assert requests_before_kill < len(sites) * len(chain)
    assert sorted(exported) == sorted(site.url(path) for site in sites for path in chain)
    assert all(len(site.paths) <= len(chain) + 2 for site in sites)
