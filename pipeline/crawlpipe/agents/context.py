"""What a worker gives to its agents."""

from dataclasses import dataclass
from pathlib import Path

from crawlpipe.agents.fetch.turn_runner import Http
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.produce.producer import KafkaProducer
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.stages import Stage
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.processors.chains import Processors
from crawlpipe.processors.probation import Probation


@dataclass(frozen=True)
class WorkerContext:
    pipeline: Pipeline
    settings: WorkerSettings
    processors: Processors
    http: Http
    tasks: TaskGroup  # An error in any of them ends the worker.
    folder: Path  # For this worker's local stores.
    probation: Probation | None = None  # Only if it has processors that can be moved to a child process.

    def producer(self, stage: Stage) -> KafkaProducer:
        """The worker's producer, limited to the topics that the stage declares."""
        return self.pipeline.producer.limited_to(stage.writes)
