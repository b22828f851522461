"""A worker's memory while one crawl's documents grow from 10,000 to 100,000, and through a refresh of them all."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.deployment import Deployment
from benchmarks.manuals import MANUALS
from benchmarks.meters import megabytes_during, read
from benchmarks.nginx import NETWORK, Site, running_nginx
from crawlpipe.agents.passes import begin_next_pass
from crawlpipe.inputs.config.load import apply_changes, load_config
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.seeds import Seed
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.runtime.control.submit import submit_seeds
from crawlpipe.runtime.control.update_crawl import store_crawl
from crawlpipe.runtime.local.kafka.broker import LocalBroker

STEPS = (10_000, 25_000, 50_000, 100_000)
HOSTS = 20
SAMPLE_SECONDS = 0.25
NAME = "documents"
SETTINGS = ("output.documents=true", "output.main_text=markdown", "output.body=false", "politeness.delay=0")


def documents(site: Site, folder: Path, rounds: int) -> Iterator[str]:
    """Peak PSS of one worker and its children, for PostgreSQL's manual pages, each under many folders. One round."""
    pages = sorted(page.name for page in MANUALS["postgres"].glob("*.html"))
    (folder / "site").symlink_to(MANUALS["postgres"])
    # Links are made absolute, so the same page has another text in each folder. This covers those without links.
    copies = r"""location ~ ^/\d+(/.+)$ { try_files $1 =404; sub_filter '<p>' '<p>$request_uri '; }"""
    with running_nginx(folder, HOSTS, copies) as served, LocalBroker(folder / "pipeline") as broker:
        roots = served.seeds(HOSTS)
        urls = [f"{roots[n % HOSTS]}{n}/{pages[n % len(pages)]}" for n in range(STEPS[-1])]
        deployment = Deployment(broker, folder / "pipeline")
        settings = apply_changes(CrawlSettings(), load_config(None, SETTINGS).crawl)
        deployment.run(lambda pipeline: store_crawl(pipeline, Crawl(NAME, settings=settings)))
        with deployment.worker("--allow-network", NETWORK) as worker:
            for start, end in zip((0, *STEPS), STEPS, strict=False):
                seeds = [Seed(url, NAME, max_depth=0) for url in urls[start:end]]
                deployment.run(lambda pipeline, seeds=seeds: submit_seeds(pipeline, seeds))
                yield f"to {end:,} pages: {_measure(deployment, worker.pid, end, 0)}"
            deployment.run(_refresh)
            yield f"refresh: {_measure(deployment, worker.pid, STEPS[-1], 1)}"


async def _refresh(pipeline: Pipeline) -> None:
    await pipeline.refresh_tables()
    await begin_next_pass(pipeline, pipeline.crawls.named(NAME))


def _measure(deployment: Deployment, pid: int, pages: int, number: int) -> str:
    figures: dict[str, int] = {}

    def has_finished(pipeline: Pipeline) -> bool:
        last = pipeline.progress.last_events.get(Crawl(NAME).id)
        if ended := last and (last.event, last.pass_number) == ("finished", number) and last.seeds_seen >= pages:
            figures.update(pipeline.progress.documents[NAME].figures)
        return bool(ended)

    before = read(pid)
    samples = megabytes_during(lambda: deployment.wait_until(has_finished, 1.0), pid, SAMPLE_SECONDS)
    median, after = sorted(samples)[len(samples) // 2], read(pid)
    took = f"{after.time - before.time:.0f} s, and {after.cpu - before.cpu:.0f} s of CPU"
    return f"peak {max(samples):.0f} MB, median {median:.0f} MB; {took}; documents {figures}"
