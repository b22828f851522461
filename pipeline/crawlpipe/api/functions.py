"""The functions that users call. Each imports its implementation when called, to keep `import crawlpipe` light."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

from crawlpipe.api.iteration import Documents, Results
from crawlpipe.model.groups import Group
from crawlpipe.model.seeds import Seed
from crawlpipe.processors.chains import Processor

Seeds = str | Seed | Mapping[str, Any] | Iterable[str | Seed | Mapping[str, Any]]


def crawl(
    seeds: Seeds = (),
    *,
    name: str | None = None,
    depth: int | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    processors: Processor | Iterable[Processor] = (),
    fresh: bool = False,
    allow_network: str | Iterable[str] | None = None,
    broker: str | None = None,
    data: str | os.PathLike[str] | None = None,
    prefix: str | None = None,
    config: str | os.PathLike[str] | None = None,
) -> Results:
    """Crawls to the end, and yields each page's final result once, as it arrives.

    The loop starts a local Kafka and a worker if need be. The same call again resumes: it yields the pages that are
    done, without fetching them, and then the rest. Functions given as `processors` run in this process.
    `preset="index"` gives the settings for a search index, which `settings` and `config` overrule.
    """
    from crawlpipe.api.arguments import add_preset
    from crawlpipe.api.crawl import prepare_crawl
    from crawlpipe.api.targets import resolve_target

    if depth is not None and isinstance(settings, Mapping | None):  # Anything else is refused below.
        settings = {**(settings or {}), "scope.max_depth": depth}
    target, changes = resolve_target(broker, data, prefix, config, settings, allow_network)
    return prepare_crawl(target, add_preset(preset, changes), seeds, name, processors, fresh)


def documents(
    name: str,
    *,
    settings: Mapping[str, Any] | None = None,
    broker: str | None = None,
    data: str | os.PathLike[str] | None = None,
    prefix: str | None = None,
    config: str | os.PathLike[str] | None = None,
) -> Documents:
    """Yields a crawl's present documents, sorted by URL. It fetches nothing."""
    from crawlpipe.api.indexing import prepare_documents
    from crawlpipe.api.targets import resolve_target

    return prepare_documents(resolve_target(broker, data, prefix, config, settings)[0], name)


def refresh(
    name: str,
    *,
    allow_removals: bool = False,
    settings: Mapping[str, Any] | None = None,
    processors: Processor | Iterable[Processor] = (),
    allow_network: str | Iterable[str] | None = None,
    broker: str | None = None,
    data: str | os.PathLike[str] | None = None,
    prefix: str | None = None,
    config: str | os.PathLike[str] | None = None,
) -> Documents:
    """Runs one more pass over a crawl that has documents, and then yields each that it added, changed or removed.

    If the loop does not reach its end, the next refresh yields those changes too.
    """
    from crawlpipe.api.indexing import prepare_refresh
    from crawlpipe.api.targets import resolve_target

    target, changes = resolve_target(broker, data, prefix, config, settings, allow_network)
    return prepare_refresh(target, changes, name, processors, allow_removals)


def submit(
    seeds: Seeds,
    *,
    name: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    broker: str | None = None,
    data: str | os.PathLike[str] | None = None,
    prefix: str | None = None,
    config: str | os.PathLike[str] | None = None,
) -> int:
    """Sends seeds to running workers, and returns their number once Kafka has them all.

    Without `name`, a seed goes to the crawl that it names, or else to `default`.
    """
    from crawlpipe.api.arguments import add_preset
    from crawlpipe.api.submit import prepare_submit
    from crawlpipe.api.targets import resolve_target

    target, changes = resolve_target(broker, data, prefix, config, settings)
    with prepare_submit(target, add_preset(preset, changes), seeds, name) as (work, count):
        list(work)
    return count


async def submit_async(
    seeds: Seeds,
    *,
    name: str | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    broker: str | None = None,
    data: str | os.PathLike[str] | None = None,
    prefix: str | None = None,
    config: str | os.PathLike[str] | None = None,
) -> int:
    """`submit`, for async code."""
    from crawlpipe.api.arguments import add_preset
    from crawlpipe.api.submit import prepare_submit
    from crawlpipe.api.targets import resolve_target

    target, changes = resolve_target(broker, data, prefix, config, settings)
    with prepare_submit(target, add_preset(preset, changes), seeds, name) as (work, count):
        await anext(aiter(work), None)
    return count


def follow(
    group: Group | str,
    *,
    consumer_group: str,
    name: str | None = None,
    idle: float | None = None,
    settings: Mapping[str, Any] | None = None,
    broker: str | None = None,
    data: str | os.PathLike[str] | None = None,
    prefix: str | None = None,
    config: str | os.PathLike[str] | None = None,
) -> Results:
    """Follows one of the six groups as a member of a Kafka consumer group, at least once.

    A result is committed only when the loop comes back for the next. `name` selects one crawl's results. The loop
    ends after `idle` seconds with nothing new, or else never.
    """
    from crawlpipe.api.follow import prepare_follow
    from crawlpipe.api.targets import resolve_target

    target, _ = resolve_target(broker, data, prefix, config, settings)
    return prepare_follow(target, group, consumer_group, name, idle)
