import signal

import pytest

from crawlpipe.kafka.admin.group_members import live_workers
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.control import wait
from crawlpipe.runtime.control.update_crawl import store_crawl
from crawlpipe.topology import CORE_STAGES
from tests.support.processes import eventually


def test_a_change_that_a_listed_worker_has_not_applied_is_not_called_confirmed(installation, monkeypatch):
    async def change(pipeline):
        async with TaskGroup() as tasks:
            await pipeline.progress.start_following(tasks)
            await wait.confirm_crawl(pipeline, await store_crawl(pipeline, Crawl("news", state="paused")))

    async def as_before(*_):
        return members

    def fetching():
        workers = installation.using(lambda pipeline: live_workers(pipeline.cluster, CORE_STAGES))
        return any("fetch" in stages for stages in workers.values()) and workers

    with installation.started("worker") as worker:
        members = eventually(fetching)
        worker.send_signal(signal.SIGKILL)
    monkeypatch.setattr(wait, "live_workers", as_before)  # The broker lists a dead worker for some seconds only.
    monkeypatch.setattr(wait, "MAX_CONFIRM_SECONDS", 0)
    with pytest.raises(CrawlpipeError, match="stored, but no worker has confirmed it for these partitions: 0, 1"):
        installation.using(change)
