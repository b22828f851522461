import os
import signal

import pytest

from crawlpipe.topology import FETCH
from tests.cluster.brokers import three_brokers
from tests.support.commands import Installation
from tests.support.processes import eventually
from tests.support.web import page


async def placement(pipeline):
    """Each partition's count of replicas, and the broker that coordinates the fetch agents."""
    async with pipeline.cluster.admin() as admin:
        topics = [topic for topic in await admin.describe_topics() if not topic["is_internal"]]
        replicas = {len(partition["replicas"]) for topic in topics for partition in topic["partitions"]}
        return replicas, await admin.find_coordinator(pipeline.cluster.group(FETCH.name))


@pytest.mark.kafka
def test_a_crawl_completes_on_three_brokers_while_one_is_killed(tmp_path, web):
    chain = {f"/{n}": page(f"/{n + 1}") for n in range(29)} | {"/29": page()}
    sites = [web.site(chain) for _ in range(6)]
    with three_brokers(tmp_path) as brokers:
        installation = Installation(tmp_path, ",".join(broker.address for broker in brokers.values()))
        (tmp_path / "crawl.yaml").write_text("kafka: {partitions: 3, replication: 3}")
        installation.env["CRAWLPIPE_CONFIG"] = "crawl.yaml"
        installation.run("topics", "apply")
        seeds, options = [site.url("/0") for site in sites], ["--depth", 40, "--set", "politeness.delay=0.2"]
        with installation.started("worker") as worker:
            with installation.started("seed", *seeds, "--name", "news", "--wait", *map(str, options)) as waiting:
                eventually(lambda: all(len(site.paths) > 2 for site in sites))
                replicas, coordinator = installation.using(placement)
                os.kill(brokers[coordinator].pid, signal.SIGKILL)
                requests_before_kill = sum(len(site.paths) for site in sites)
                assert waiting.wait(150) == 0
            assert worker.poll() is None
        exported = [row["url"] for row in installation.lines("export", "news") if row["reason"] == "http_200"]
    assert replicas == {3}
    assert requests_before_kill < len(sites) * len(chain)
    assert sorted(exported) == sorted(site.url(path) for site in sites for path in chain)
    assert all(len(site.paths) <= len(chain) + 2 for site in sites)
