"""Brings a local store up to its partition's last checkpoint. The store is a cache: deleting it loses nothing."""

from collections.abc import Mapping
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import msgspec

from crawlpipe.frontier.frontier import Frontier
from crawlpipe.frontier.store import OtherSchema, Store
from crawlpipe.model.progress import FrontierPosition, position_key

STATE_TOPICS = ("hosts", "frontier")


class Restore:
    """Takes the records of the `topics` that the store lacks, and then opens the frontier.

    `progress` holds the partition's latest records of that topic, by key.
    """

    def __init__(self, store: Store, partition: int, progress: Mapping[str, bytes | None], now: float) -> None:
        self._store, self._partition, self._progress = store, partition, progress
        local, latest = store.position(), _latest_position(partition, progress)
        self.topics = STATE_TOPICS if latest and local != latest else ()
        if latest and local is None:  # A restore is saved as it goes, so the store must say whose cache it is.
            start = FrontierPosition(latest.created_at, at=now)
            store.load("progress", position_key(partition), msgspec.json.encode(start))
        self.load, self.loaded_to, self.close = store.load, store.committed_offset, store.close

    def save(self, topic: str, offset: int) -> None:
        """Commits what is loaded, so that a restore that is cancelled goes on from that offset."""
        self._store.commit({topic: offset})

    def finish(self, assigned_at: float) -> Frontier:
        if self.topics:
            self._store.drop_records("progress")
            for key, value in self._progress.items():
                self._store.load("progress", key, value)
            self._store.commit({})
        return Frontier(self._store, self._partition, assigned_at)


def begin_restore(
    path: Path, partition: int, progress: Mapping[str, bytes | None], now: float, max_age: float
) -> Restore:
    """Opens the store in that file, or a new one if that cannot catch up."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OtherSchema):
        return _begin_restore(path, partition, progress, now, max_age)
    delete_store(path)
    return _begin_restore(path, partition, progress, now, max_age)


def _begin_restore(
    path: Path, partition: int, progress: Mapping[str, bytes | None], now: float, max_age: float
) -> Restore:
    with ExitStack() as on_error:
        store = on_error.enter_context(closing(Store(path)))
        if not can_catch_up(store.position(), _latest_position(partition, progress), now - max_age):
            store.close()
            delete_store(path)
            store = on_error.enter_context(closing(Store(path)))
        restore = Restore(store, partition, progress, now)
        on_error.pop_all()
    return restore


def can_catch_up(local: FrontierPosition | None, latest: FrontierPosition | None, oldest: float) -> bool:
    """Whether the store is an earlier state of this partition. One from before `oldest` could miss a tombstone."""
    if local is None or local == latest:
        return True
    if latest is None or local.created_at != latest.created_at:
        return False
    return local.serial < latest.serial and local.offset <= latest.offset and local.at > oldest


def delete_store(path: Path) -> None:
    for suffix in ("", "-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def _latest_position(partition: int, progress: Mapping[str, bytes | None]) -> FrontierPosition | None:
    value = progress.get(position_key(partition))
    return msgspec.json.decode(value, type=FrontierPosition) if value else None
