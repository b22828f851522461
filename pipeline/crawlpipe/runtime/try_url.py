"""Sets up what `crawlpipe try` needs of a worker: its HTTP client, processors, child processes and browser."""

from collections.abc import Callable

from msgspec.structs import replace

from crawlpipe.agents.classify.main_text import require_text_libraries
from crawlpipe.agents.classify.parser_pool import running_parsers
from crawlpipe.agents.fetch.clock import Clock, PartitionClock
from crawlpipe.agents.fetch.turn_runner import TurnRunner
from crawlpipe.agents.render.browser import Browser
from crawlpipe.agents.render.renderer import Renderer
from crawlpipe.agents.single_url import SingleUrl, Step
from crawlpipe.http_client.client import HttpClient
from crawlpipe.kafka.admin.topic_layout import TopicLayout
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.groups import Group
from crawlpipe.model.seeds import DEFAULT_CRAWL, Seed
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.processors.selection import require_processors
from crawlpipe.runtime.user_processors import running_processors


async def try_url(
    url: str, settings: CrawlSettings, worker: WorkerSettings, on_wait: Callable[[float], None]
) -> list[Step]:
    """Visits the URL as a crawl's seed, but waits out no outage. Returns each turn."""
    require_text_libraries(settings)
    crawl = Crawl(DEFAULT_CRAWL, settings=replace(settings, retry=replace(settings.retry, outage=0)))
    clock = PartitionClock(Clock(), offset=0.0)
    async with (
        TaskGroup() as tasks,
        running_processors(worker, None, tasks) as (processors, _),
        HttpClient(worker.network, worker.credentials) as http,
        running_parsers(worker.classify.timeout) as parsers,
    ):
        require_processors(processors, settings.use)
        run_turn = TurnRunner(http, processors, clock.now, worker.credentials)
        render = Renderer(Browser(worker.render.browser, tasks))
        single = SingleUrl(crawl, run_turn, processors, _message_limit(worker), clock, on_wait, parsers, render)
        return await tasks.watch(single.visit(Seed(url)))


def _message_limit(worker: WorkerSettings) -> int:
    """Returns the largest result on topics that are as `topics.yaml` declares them."""
    declared = int(declared_topics()[Group.SUCCESSFUL.topic].config["max.message.bytes"])
    return TopicLayout({}, min(declared, worker.kafka.max_message_bytes or declared), {}).limit
