import asyncio

from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawls import Crawl
from crawlpipe.runtime.control.update_crawl import store_crawl
from crawlpipe.runtime.disk_guard import guard_disk

GIB = 2**30


def test_crawls_pause_before_the_disk_fills_and_go_on_when_it_has_room(installation, tmp_path, capsys):
    async def states(pipeline):
        free, crawls = GIB // 10, pipeline.crawls
        async with TaskGroup() as tasks, asyncio.timeout(60):
            await crawls.start_following(tasks)
            await store_crawl(pipeline, Crawl("news"))
            await store_crawl(pipeline, Crawl("by-hand", state="paused"))
            tasks.spawn(guard_disk(pipeline, tmp_path, lambda _: (100 * GIB, 0, free)))
            await tasks.watch(crawls.wait_until(lambda: crawls.named("news").state == "paused"))
            free = GIB
            await tasks.watch(crawls.wait_until(lambda: crawls.named("news").state == "running"))
            return crawls.named("by-hand").state

    assert installation.using(states) == "paused"
    assert f"Paused the crawl news: the disk that holds {tmp_path} has only 102 MiB free." in capsys.readouterr().err
