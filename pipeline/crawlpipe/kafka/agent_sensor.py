"""A Faust sensor that measures each agent's batch time and queue depth."""

import time
from pathlib import Path
from typing import Any

import faust
from mode import get_logger
from msgspec.structs import replace

from crawlpipe.kafka.agent_stats import AgentStats, write_agent_stats
from crawlpipe.model.stages import Stage


class AgentSensor(faust.Sensor):
    logger = get_logger("faust.sensor")  # Its service's start and stop are logged as Faust's, and not as ours.

    def __init__(self, folder: Path, feature: str) -> None:
        super().__init__()
        self._folder, self._feature = folder, feature
        self._stats: dict[Any, AgentStats] = {}  # By the agent's stream.
        self._saved: list[AgentStats] = []

    def track(self, stage: Stage, stream: faust.StreamT[Any]) -> None:
        self._stats[stream] = AgentStats(stage.name)

    def on_stream_event_in(self, tp: object, offset: int, stream: object, event: object) -> dict[str, float]:
        return {"began": time.monotonic()}

    def on_stream_event_out(self, tp: object, offset: int, stream: object, event: object, state: Any = None) -> None:
        stats = self._stats[stream]
        stats.batches += 1
        stats.batch_seconds += time.monotonic() - state["began"]

    async def save(self) -> None:
        """Writes the figures if they have changed."""
        stats = [replace(each, queue_depth=stream.channel.queue.qsize()) for stream, each in self._stats.items()]
        if stats != self._saved:
            write_agent_stats(self._folder, stats, self._feature)
            self._saved = stats
