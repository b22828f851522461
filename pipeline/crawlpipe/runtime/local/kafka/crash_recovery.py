"""After an unclean shutdown, runs Kafka's controller alone until it has fenced the dead broker.

Otherwise the new broker takes up the dead one's half-committed transactions at once, and every partition loses its
leader a moment later, when the old session runs out. Kafka 4.3 takes a partition without a leader for a deleted one and
drops its commit marker. The transaction then stays open for ever, and no `read_committed` reader gets past it.
"""

import time
from collections.abc import Mapping
from pathlib import Path

from crawlpipe.runtime.local.child_processes import ChildProcess
from crawlpipe.runtime.local.kafka.broker_log import BrokerLog

MAX_FENCING_SECONDS = 120
LOG_FENCING = "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.controller.ReplicationControlManager=info"


def needs_fencing(storage: Path) -> bool:
    return any(storage.glob("__transaction_state-*")) and not (storage / ".kafka_cleanshutdown").exists()


def controller_only(properties: Mapping[str, str]) -> dict[str, str]:
    listener = "CONTROLLER://" + properties["controller.quorum.voters"].partition("@")[2]
    kept = {key: value for key, value in properties.items() if key != "advertised.listeners"}
    return {**kept, "process.roles": "controller", "listeners": listener}


def wait_until_fenced(controller: ChildProcess, log: Path, storage: Path, session_seconds: float) -> None:
    """Waits until the fencing is on disk. If none comes in two session timeouts, the broker was fenced already."""
    deadline = time.monotonic() + MAX_FENCING_SECONDS
    size_before = 0
    while controller.alive() and time.monotonic() < deadline:
        size, logged = _metadata_bytes(storage), BrokerLog(log)
        if logged.fenced_a_broker and size > size_before:
            return
        if not logged.fenced_a_broker:
            size_before = size
        if logged.controller_active:
            deadline = min(deadline, time.monotonic() + 2 * session_seconds)
        time.sleep(0.02)


def _metadata_bytes(storage: Path) -> int:
    return sum(segment.stat().st_size for segment in storage.glob("__cluster_metadata-0/*.log"))
