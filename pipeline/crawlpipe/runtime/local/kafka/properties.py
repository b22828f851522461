"""Writes the local broker's configuration, and formats its storage folder."""

import base64
import re
import uuid
from collections.abc import Mapping
from pathlib import Path

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.files import write_atomically
from crawlpipe.runtime.local.ports import LOOPBACK

MAX_MESSAGE_BYTES = 32 * 2**20

# Relative to the broker's working folder: Kafka would split an absolute path at any comma in it.
STORAGE_FOLDER = "data"

_ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "log.dirs": STORAGE_FOLDER,
    "offsets.topic.num.partitions": 1,
    "offsets.topic.replication.factor": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
}
_NO_EXPIRY = {
    "log.retention.ms": -1,
    "offsets.retention.minutes": 2**31 - 1,  # A crawl resumed after a week would otherwise read its topics anew.
    "auto.create.topics.enable": "false",
    "message.max.bytes": MAX_MESSAGE_BYTES,
    "replica.fetch.max.bytes": MAX_MESSAGE_BYTES,
}
_LOW_MEMORY = {
    "log.cleaner.dedupe.buffer.size": 16 * 2**20,
    "log.index.size.max.bytes": 2**20,
    "num.network.threads": 1,
    "num.io.threads": 2,
    "background.threads": 2,
    "group.coordinator.threads": 1,
    "metadata.max.idle.interval.ms": 0,  # No empty record, with its fsync, twice a second.
    "socket.send.buffer.bytes": -1,
    "socket.receive.buffer.bytes": -1,
}
_EARLY_CLEANUP = {
    # Pruning and compaction free whole segments, and recovery from a crash reads a whole one.
    "log.segment.bytes": 64 * 2**20,
    # A broker that runs for one command would not live to see the default delays pass.
    "log.initial.task.delay.ms": 1000,
    "log.retention.check.interval.ms": 2000,
    "log.segment.delete.delay.ms": 1000,
}
_LOW_LATENCY = {
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    "group.coordinator.append.linger.ms": 0,
    # After kill -9, the controller rejects the new broker until the old one's session has run out.
    "broker.session.timeout.ms": 2000,
    "broker.heartbeat.interval.ms": 500,
}


def server_properties(port: int, controller_port: int, overrides: Mapping[str, str]) -> dict[str, str]:
    listeners = {
        "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{LOOPBACK}:{controller_port}",
        "controller.quorum.voters": f"{overrides.get('node.id', 1)}@{LOOPBACK}:{controller_port}",
    }
    merged = {**_ONE_NODE, **_NO_EXPIRY, **_LOW_MEMORY, **_EARLY_CLEANUP, **_LOW_LATENCY, **listeners, **overrides}
    return {key: str(value) for key, value in merged.items()}


def write_properties(path: Path, properties: Mapping[str, str]) -> None:
    write_atomically(path, "".join(f"{key}={_escape(value)}\n" for key, value in properties.items()))


def format_storage(storage: Path, properties: Mapping[str, str]) -> None:
    """Does the work of `kafka-storage format` in one atomic write, without a second JVM.

    With a fixed list of voters, Kafka needs only these ids, and starts at its newest metadata version.
    """
    meta = storage / "meta.properties"
    if meta.exists() and "cluster.id=" in meta.read_text(errors="replace"):
        return
    if any(segment.stat().st_size for segment in storage.glob("*/*.log")):
        raise CrawlpipeError(f"{meta} is missing or damaged, though topics lie beside it: restore it from a backup.")
    storage.mkdir(exist_ok=True)
    ids = {"cluster.id": properties.get("cluster.id") or _new_id(), "directory.id": _new_id()}
    write_properties(meta, {"version": "1", "node.id": properties["node.id"], **ids})


def _new_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=").replace("-", "_")


def _escape(value: str) -> str:
    """Escapes a value for java.util.Properties, which reads Latin-1, and all else as escaped UTF-16 units."""
    return re.sub(
        r"[^ -~]|\\", lambda match: "\\u" + match[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u"), value
    )
