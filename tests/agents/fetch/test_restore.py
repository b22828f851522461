"""The local store is a cache of the checkpoints, whatever has happened to it."""

import asyncio
import sqlite3
from contextlib import closing

import msgspec
import pytest

from crawlpipe.agents.fetch import restore as restoring
from crawlpipe.agents.fetch.restore import restore_frontier, store_path
from crawlpipe.frontier.records import HostState
from crawlpipe.frontier.restore import can_catch_up
from crawlpipe.frontier.store import Store
from crawlpipe.kafka.produce.checkpoint_writer import open_checkpoint_writer
from crawlpipe.model.progress import FrontierPosition
from crawlpipe.monitoring.dashboard.monitor import last_restore_times
from crawlpipe.runtime.local.data_folder import claim_worker_folder
from tests.support.web import page

LATEST = FrontierPosition(created_at=1, offset=50, serial=9, at=1000)


@pytest.mark.parametrize(
    ("local", "latest", "usable"),
    [
        (None, LATEST, True),
        (LATEST, LATEST, True),
        (FrontierPosition(created_at=1, offset=20, serial=4, at=900), LATEST, True),
        (FrontierPosition(created_at=1, offset=20, serial=4, at=100), LATEST, False),  # It could miss a deletion.
        (FrontierPosition(created_at=2, offset=20, serial=4, at=900), LATEST, False),  # Another cluster's.
        (FrontierPosition(created_at=1, offset=60, serial=10, at=1001), LATEST, False),  # The broker has lost data.
        (LATEST, None, False),
    ],
)
def test_a_store_is_kept_only_if_it_is_an_earlier_state_of_this_partition(local, latest, usable):
    assert can_catch_up(local, latest, oldest=500) is usable


async def checkpoint(pipeline, serial, hosts):
    changes = {("hosts", name): msgspec.json.encode(HostState(retry_streak=serial)) for name in hosts}
    position = msgspec.json.encode(FrontierPosition(created_at=1, serial=serial, at=4e9))
    async with open_checkpoint_writer(pipeline, 0) as checkpoints:
        await checkpoints.write(changes | {("progress", "0 position"): position})


def test_a_store_that_comes_back_reads_only_what_it_missed(installation, tmp_path, monkeypatch):
    loaded, load = [], Store.load
    monkeypatch.setattr(Store, "load", lambda store, *record: (loaded.append(record[1]), load(store, *record)))

    async def come_back(pipeline):
        for serial, host in enumerate(["a.example", "b.example"], 1):
            await checkpoint(pipeline, serial, [host])
            with closing(await restore_frontier(pipeline, 0, tmp_path / "store", 0.0)) as frontier:
                known = frontier.host("a.example").retry_streak, frontier.host("b.example").retry_streak
        return known

    assert installation.using(come_back) == (1, 2)
    assert loaded.count("a.example") == 1


def test_a_restore_that_a_rebalance_cancels_goes_on_where_it_was(installation, tmp_path, monkeypatch):
    hosts, loaded, load = [f"{n}.example" for n in range(5000)], [], Store.load

    def cancel_once(store, *record):
        loaded.append(record[1])
        if len(loaded) == 4500:
            raise asyncio.CancelledError
        load(store, *record)

    async def twice(pipeline):
        await checkpoint(pipeline, 1, hosts)
        with pytest.raises(asyncio.CancelledError):
            await restore_frontier(pipeline, 0, tmp_path / "store", 0.0)
        with closing(await restore_frontier(pipeline, 0, tmp_path / "store", 0.0)) as frontier:
            return {frontier.host(name).retry_streak for name in hosts}

    monkeypatch.setattr(Store, "load", cancel_once)
    monkeypatch.setattr(restoring, "REPORT_SECONDS", -1)
    assert installation.using(twice) == {1}
    assert loaded.count(hosts[0]) == 1


def test_the_health_check_sees_a_restore_get_further(installation, tmp_path, monkeypatch):
    async def steps(pipeline):
        await checkpoint(pipeline, 1, ["a.example"])
        with claim_worker_folder(tmp_path / "data") as folder:
            before = last_restore_times(pipeline, tmp_path / "data")
            (await restore_frontier(pipeline, 0, store_path(pipeline, folder, 0), 0.0)).close()
        return before, last_restore_times(pipeline, tmp_path / "data")

    monkeypatch.setattr(restoring, "REPORT_SECONDS", -1)
    before, after = installation.using(steps)
    assert before == {0: 0, 1: 0} and after[0] > 0 == after[1]


def test_damaged_stores_and_those_of_another_schema_are_rebuilt(installation, web):
    sites = [web.site({"/": page("a"), "/a": page(), "/b": page("a")}) for _ in range(4)]
    with installation.started("worker"):
        installation.crawl("news", *(site.url() for site in sites))
    first, second = sorted(installation.folder.glob("crawl-data/workers/0/*.sqlite"))
    first.write_bytes(first.read_bytes()[:4096].ljust(first.stat().st_size, b"\xff"))
    with closing(sqlite3.connect(second)) as store:
        store.execute("PRAGMA user_version = 99")
    with installation.started("worker"):
        assert installation.crawl("news", *(site.url("/b") for site in sites))["done"] == 12
    assert [site.paths for site in sites] == [["/", "/a", "/b"]] * 4
