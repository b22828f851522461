"""Every agent, beside the topics that it reads and writes.

seeds ─▶ admit ─▶ orders ─▶ fetch ─▶ fetched ─▶ classify ─▶ six group topics
                   ▲ ▲    (frontier)               │  │            ▲
                   │ │        ⇅                    │  └▶ redirects ─▶ redirect
                   │ │  hosts, frontier            │                    │
                   │ └───── links, verdict ────────┘                    │
                   └─────── revisit order, verdict ─────────────────────┘

classify, redirect ─▶ document-updates ─▶ documents ⇄ document-state, and the public topic `documents`
classify ─▶ renders ─▶ render ─▶ orders (what a page's scripts ask for), and then fetched (the rendered page)

To add an agent, add a block like admit's. Its consumer group, `--stages` name, ACLs, lag and metrics follow from it.
A stage with a `feature` is declared only once a crawl asks for that feature, and its topics are in the layout by then.
The agents are declared in functions because most commands need only the stages, and Faust is slow to import.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from crawlpipe.agents.admit import admit_seeds
from crawlpipe.agents.classify.agent import ResponseHandler, max_record_bytes
from crawlpipe.agents.classify.parser_pool import ParserPool
from crawlpipe.agents.context import WorkerContext
from crawlpipe.agents.documents.agent import DocumentsAgent
from crawlpipe.agents.fetch.agent import FetchAgent
from crawlpipe.agents.redirect.agent import RedirectHandler
from crawlpipe.agents.render.agent import RenderAgent
from crawlpipe.agents.result_batcher import ResultBatcher
from crawlpipe.agents.templates import begin_crawls
from crawlpipe.kafka.consume.crash_marks import MarksCrashes
from crawlpipe.kafka.consume.per_record import PerRecordConsumer
from crawlpipe.model.groups import Group
from crawlpipe.model.stages import Stage

if TYPE_CHECKING:
    from faust import StreamT

    from crawlpipe.kafka.consume.group_consumer import Batch
    from crawlpipe.kafka.faust_app import App

    Declaration = Callable[[App, WorkerContext], None]

GROUP_TOPICS = tuple(group.topic for group in Group)
STAGES: dict[Stage, Declaration] = {}  # In the order below. A worker declares those that it is asked to run.


def declares(stage: Stage) -> Callable[[Declaration], Declaration]:
    return lambda declaration: STAGES.setdefault(stage, declaration)


ADMIT = Stage("admit", reads="seeds", writes=("orders", "rejected", "crawls"))


@declares(ADMIT)
def declare_admit(app: App, worker: WorkerContext) -> None:
    pipeline = replace(worker.pipeline, producer=worker.producer(ADMIT))

    @app.agent(app.consume(ADMIT))
    async def admit(batches: StreamT[Batch]) -> None:
        """Checks each seed, and queues it as an order. Begins a new crawl from the template that a seed names."""
        async for batch in batches:
            await admit_seeds(batch.records, pipeline.producer, pipeline.crawls, partial(begin_crawls, pipeline))
            batch.ack()


FETCH = Stage(
    "fetch",
    reads="orders",
    writes=("fetched", "frontier", "hosts", "progress", "events", "rejected", "crawls", "document-updates"),
)


class _Fetcher(MarksCrashes, FetchAgent):
    """Its commits renew the lease, so no turn starts before its partitions are marked."""


@declares(FETCH)
def declare_fetch(app: App, worker: WorkerContext) -> None:
    fetcher = _Fetcher(FETCH, worker, seeds_from=ADMIT, verdicts_from=(CLASSIFY, REDIRECT))
    fetcher.probation = worker.probation
    if CLASSIFY in app.stages:
        fetcher.wait_for_text_libraries()

    @app.agent(app.consume_with(fetcher))
    async def fetch(batches: StreamT[Batch]) -> None:
        """Passes orders and verdicts to each partition's frontier. Checkpoints hold its offsets, so it acks none."""
        async for batch in batches:
            await fetcher.route_to_partitions(batch)

    @app.timer(0.2)
    async def follow_settings_and_budgets() -> None:
        fetcher.wake_outdated_partitions()

    @app.timer(30.0)
    async def reissue_turns_without_verdict() -> None:
        await fetcher.reissue_overdue_turns()


CLASSIFY = Stage(
    "classify",
    reads="fetched",
    writes=(*GROUP_TOPICS, "orders", "redirects", "rejected", "document-updates", "renders"),
)


@declares(CLASSIFY)
def declare_classify(app: App, worker: WorkerContext) -> None:
    (consumer, results), parsers = _record_by_record(CLASSIFY, worker), ParserPool(worker.settings.classify.timeout)
    handler = ResponseHandler(results, worker.pipeline.crawls, worker.processors.on_response, parsers, worker.settings)
    worker.tasks.spawn(parsers.stop_idle_children())

    @app.agent(app.consume_with(consumer))
    async def classify(batches: StreamT[Batch]) -> None:
        """Parses each response, and picks its group and any retry delay. Writes its result, links and verdict."""
        async for batch in batches:
            await consumer.start_each(batch, handler)


REDIRECT = Stage(
    "redirect", reads="redirects", writes=(*GROUP_TOPICS, "orders", "rejected", "document-updates", "renders")
)


@declares(REDIRECT)
def declare_redirect(app: App, worker: WorkerContext) -> None:
    consumer, results = _record_by_record(REDIRECT, worker)
    handler = RedirectHandler(results, worker.pipeline.crawls, worker.processors.on_redirect)

    @app.agent(app.consume_with(consumer))
    async def redirect(batches: StreamT[Batch]) -> None:
        """Queues each redirect's target as a revisit order, with a higher priority."""
        async for batch in batches:
            await consumer.start_each(batch, handler)


DOCUMENTS = Stage(
    "documents",
    reads="document-updates",
    writes=("documents", "document-state", "orders", "progress", "rejected"),
    feature="documents",
)


@declares(DOCUMENTS)
def declare_documents(app: App, worker: WorkerContext) -> None:
    keeper = DocumentsAgent(DOCUMENTS, worker)

    @app.agent(app.consume_with(keeper))
    async def documents(batches: StreamT[Batch]) -> None:
        """Keeps one document for each text, and writes what has changed. Checkpoints hold its offsets."""
        async for batch in batches:
            await keeper.route_to_partitions(batch)


RENDER = Stage("render", reads="renders", writes=("orders", "fetched", "renders", "rejected"), feature="render")


@declares(RENDER)
def declare_render(app: App, worker: WorkerContext) -> None:
    renderer = RenderAgent(RENDER, worker)

    @app.agent(app.consume_with(renderer))
    async def render(batches: StreamT[Batch]) -> None:
        """Runs each parked page in a browser, whose every request is an order in the queue."""
        async for batch in batches:
            await renderer.start_each(batch, renderer)


CORE_STAGES = tuple(stage for stage in STAGES if not stage.feature)  # Those that every crawl needs.


def _record_by_record(stage: Stage, worker: WorkerContext) -> tuple[PerRecordConsumer, ResultBatcher]:
    """Returns the input and the output of an agent in which one slow record must hold up no other."""
    results, most = ResultBatcher(worker.producer(stage)), max_record_bytes(worker.settings)
    worker.tasks.spawn(results.run())
    return PerRecordConsumer(worker.pipeline.cluster, stage, worker.tasks, most, worker.probation), results
