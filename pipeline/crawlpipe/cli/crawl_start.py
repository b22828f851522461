"""What `crawl` and `seed` say when they start."""

from collections.abc import Iterable
from itertools import islice

from crawlpipe.model.crawls import Crawl
from crawlpipe.model.display_text import format_duration, plural
from crawlpipe.model.scope import folder_of
from crawlpipe.model.seeds import Seed
from crawlpipe.model.settings import ScopeMode
from crawlpipe.model.urls import normalize

MAX_FOLDERS = 3
MAX_SEEDS_DESCRIBED = 1000


def describe_crawl(crawl: Crawl, seeds: Iterable[Seed], count: int) -> str:
    scope, delay = crawl.settings.scope, format_duration(crawl.settings.politeness.delay)
    area = scope.mode + _describe_folders(seeds, scope.mode)
    return f"Crawl {crawl.name}: {plural(count, 'seed')}, scope {area}, depth {scope.max_depth}, delay {delay}."


def _describe_folders(seeds: Iterable[Seed], mode: ScopeMode) -> str:
    """Names the folders of the first seeds with a prefix scope, since that of `/docs` is `/`."""
    urls = (normalize(seed.url) for seed in islice(seeds, MAX_SEEDS_DESCRIBED) if (seed.scope or mode) == "prefix")
    folders = list(dict.fromkeys(folder_of(url) for url in urls if url))
    shown = ", ".join(folders[:MAX_FOLDERS] + ["..."] * (len(folders) > MAX_FOLDERS))
    return "" if not folders else f" {shown}" if mode == "prefix" else f" or prefix {shown}"
