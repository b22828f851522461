import subprocess
from itertools import islice

from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.model.messages import Message
from crawlpipe.topology import CORE_STAGES
from tests.support.processes import eventually
from tests.support.web import page, redirect


def test_the_stages_can_run_in_workers_of_their_own(installation, web):
    site = web.site({"/": page("a"), "/a": redirect(302, "/b"), "/b": page()})

    def stages():
        workers = installation.using(lambda pipeline: live_workers(pipeline.cluster, CORE_STAGES))
        return sorted(sorted(each) for each in workers.values())

    with (
        installation.started("worker", "--stages", "fetch"),
        installation.started("worker", "--stages", "admit,classify,redirect"),
    ):
        assert installation.crawl("news", site.url())["done"] == 3
        assert eventually(stages) == [["admit", "classify", "redirect"], ["fetch"]]
        assert site.paths == ["/", "/a", "/b"]
        documents_need_their_stage_too(installation, web.site({"/": page()}))


def documents_need_their_stage_too(installation, site):
    installation.run("host", site.address, "--hold")
    arguments = "seed", site.url(), "--name", "docs", "--set", "output.documents=true", "--wait"
    why = "a worker that runs the stage `documents`, without which it cannot finish"
    with installation.started(*arguments, stderr=subprocess.PIPE) as seed:
        assert any(line.endswith(f"waiting for {why}\n") for line in islice(seed.stderr, 10))
    assert f"It waits for {why}." in installation.run("status", "docs").stdout
    with installation.started("worker", "--stages", "documents") as worker:
        eventually(lambda: installation.json("status", "docs")["crawls"][0]["waiting_for"] is None)
    assert worker.returncode == 0
    assert installation.json("status")["agents"][-1]["workers"] == 0
    installation.using(lambda pipeline: pipeline.producer.publish([Message("document-updates", "key", b"", 0)]))
    assert "the documents agent" in installation.run("prune", "--before", "end").stdout
