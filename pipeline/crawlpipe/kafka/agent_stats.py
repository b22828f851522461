"""Each agent's figures, in a file in its worker's folder, since `/metrics` may be served by the worker's parent."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from crawlpipe.kafka.cluster import worker_name

_FILE = "agent-stats{}.json"  # A feature's stage has a file of its own.


class AgentStats(msgspec.Struct):
    stage: str
    batches: int = 0
    batch_seconds: float = 0.0
    queue_depth: int = 0  # Polls that wait in its channel.


def write_agent_stats(folder: Path, stats: list[AgentStats], feature: str = "") -> None:
    name = _FILE.format(feature and f"-{feature}")
    with suppress(OSError):  # A full disk must not end the worker here.
        temporary = folder / f"{name}.new"
        temporary.write_bytes(msgspec.json.encode({worker_name(): stats}))
        temporary.replace(folder / name)


def read_agent_stats(folders: Iterable[Path]) -> dict[str, list[AgentStats]]:
    """Returns the figures by worker name. Those of workers that have ended may be among them."""
    found: dict[str, list[AgentStats]] = {}
    for path in (path for folder in folders for path in sorted(folder.glob(_FILE.format("*")), reverse=True)):
        with suppress(OSError, msgspec.DecodeError):
            for worker, stats in msgspec.json.decode(path.read_bytes(), type=dict[str, list[AgentStats]]).items():
                found.setdefault(worker, []).extend(stats)
    return found
