"""Every agent, and the topics that join them.

seeds ─▶ admit ─▶ orders ─▶ fetch ─▶ fetched ─▶ classify ─▶ six group topics
                   ▲ ▲    (frontier)               │  │            ▲
                   │ │        ⇅                    │  └▶ redirects ─▶ redirect
                   │ │  hosts, frontier            │                    │
                   │ └───── links, verdict ────────┘                    │
                   └─────── revisit order, verdict ─────────────────────┘
"""

import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from pathlib import Path

from crawlpipe.agents.admit import Admit
from crawlpipe.agents.classify.agent import Classify
from crawlpipe.agents.fetch.agent import Fetch
from crawlpipe.agents.fetch.response_batcher import Outbox
from crawlpipe.agents.fetch.running_turns import Fetching
from crawlpipe.agents.fetch.turn_runner import Visitor
from crawlpipe.agents.redirect.agent import Redirects
from crawlpipe.http_client.client import Client
from crawlpipe.kafka.consume.at_least_once import StatelessFeed
from crawlpipe.kafka.consume.group_consumer import Feed
from crawlpipe.kafka.faust_app import running
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import Crew
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.processors.chains import Processors
from crawlpipe.processors.loading import load_processors


@asynccontextmanager
async def worker(
    pipeline: Pipeline,
    settings: WorkerSettings,
    stages: Collection[str],
    folder: Path,
    crew: Crew,
    processors: Processors | None = None,
) -> AsyncIterator[list[Feed]]:
    """Runs the agents of these stages. Any fault comes out of the crew. `processors` replace those of the settings."""
    cluster, log, crawls = pipeline.cluster, pipeline.log, pipeline.crawls
    processors = processors or load_processors(settings.processors)
    async with Client(settings.network, settings.credentials) as client:
        fetching = Fetching(Visitor(client, processors, time.time), Outbox(log), crew, settings.network.max_requests)
        agents = [
            StatelessFeed(cluster, "seeds", crew, Admit(log, crawls)),
            Fetch(pipeline, fetching, folder),
            StatelessFeed(cluster, "fetched", crew, Classify(log, crawls, processors.on_response)),
            StatelessFeed(cluster, "redirects", crew, Redirects(log, crawls, processors.on_redirect)),
        ]
        feeds = [agent for agent in agents if agent.stage in stages]
        await crawls.start_following(crew)
        await pipeline.progress.start_following(crew)
        async with running(feeds, crew, folder):
            yield feeds
