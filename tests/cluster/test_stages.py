from crawlpipe.kafka.admin.group_members import live_workers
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
