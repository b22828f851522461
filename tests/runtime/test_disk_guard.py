import asyncio

from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.runtime.control.update_crawl import store_crawl, store_settings, update_crawl, with_changes
from crawlpipe.runtime.disk_guard import fit_to_disk, guard_disk

MIB, GIB = 2**20, 2**30


def test_crawls_pause_while_the_disk_has_no_room_for_the_work_in_flight(installation, tmp_path, capsys):
    async def states(pipeline):
        free, crawls = 1100 * MIB, pipeline.crawls  # Two workers' 256 MiB take 597 MiB, beside the 512 for the rest.
        async with TaskGroup() as tasks, asyncio.timeout(60):
            await crawls.start_following(tasks)
            await store_settings(pipeline, ["news", "paused-later"], {})
            await store_crawl(pipeline, Crawl("by-hand", state="paused"))
            tasks.spawn(guard_disk(pipeline, tmp_path, lambda: 256 * MIB, lambda _: (100 * GIB, 0, free)))
            await tasks.watch(crawls.wait_until(lambda: crawls.named("paused-later").state == "paused"))
            await update_crawl(pipeline, "paused-later", lambda crawl: with_changes(crawl, {}, "paused"))
            await store_settings(pipeline, ["news"], {"politeness": {"delay": 9}})
            free = 2 * GIB
            await tasks.watch(crawls.wait_until(lambda: crawls.named("news").state == "running"))
            return [crawls.named(name).state for name in ("by-hand", "paused-later")], crawls.named("news")

    others, news = installation.using(states)
    assert others == ["paused", "paused"] and news.settings.politeness.delay == 9
    said = capsys.readouterr().err
    assert f"Paused the crawls news, paused-later: the disk that holds {tmp_path} has only 1100 MiB free." in said


def test_on_a_small_disk_the_work_in_flight_is_kept_to_a_quarter_of_it():
    assert fit_to_disk(WorkerSettings(), 2, 100 * GIB) == WorkerSettings()
    assert round(fit_to_disk(WorkerSettings(), 2, 280 * MIB).network.max_bytes_in_flight / MIB) == 15
