"""Gives a new crawl the settings of the crawl that its seed names as `template`."""

from collections.abc import Sequence

from msgspec.structs import replace

from crawlpipe.agents.admit import ReadSeed, is_forgotten_seed
from crawlpipe.kafka.admin.feature_topics import FeatureUnavailable
from crawlpipe.kafka.crawl_changes import write_changes
from crawlpipe.kafka.errors import AclDenied
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl, SeedsTopic
from crawlpipe.model.messages import PartitionOffset


def with_template(pipeline: Pipeline, crawl: Crawl, template: str) -> Crawl:
    """Returns a new crawl, running with the template's settings. Its incarnation and forgotten seeds are kept."""
    return replace(crawl, settings=pipeline.crawls.named(template).settings, state="running")


async def begin_crawls(pipeline: Pipeline, seeds: Sequence[ReadSeed], topic: SeedsTopic) -> dict[PartitionOffset, str]:
    """Stores the new crawls of seeds that name a template. Returns, by its place, why a seed's crawl is still new."""
    if not (seeds := _of_new_crawls(pipeline, seeds)):
        return {}
    await pipeline.progress.refresh()  # A crawl that began with no template has no record, only counts.
    refused = await _refused_templates(pipeline, seeds)
    usable = [each for each in seeds if each.seed.template not in refused]
    try:
        while templates := _usable_templates(pipeline, usable, topic):  # A crawl begun here may be a template too.
            await _store(pipeline, templates)
    except (AclDenied, FeatureUnavailable) as error:
        return {each.record.place: _cannot_begin(error) for each in _of_new_crawls(pipeline, seeds)}
    return {
        each.record.place: refused.get(each.seed.template)
        or f"its crawl {each.crawl} is new, and its template {each.seed.template} is no crawl"
        for each in _of_new_crawls(pipeline, seeds)
    }


async def _refused_templates(pipeline: Pipeline, seeds: Sequence[ReadSeed]) -> dict[str | None, str]:
    """Returns the cause for each template that asks for a feature which the cluster refuses."""
    refused: dict[str | None, str] = {}
    for feature, asking in pipeline.crawls.asking_for.items():
        if templates := {each.seed.template for each in seeds} & asking:
            try:
                await pipeline.require(feature)
            except FeatureUnavailable as error:
                refused |= dict.fromkeys(templates, _cannot_begin(error))
    return refused


def _cannot_begin(error: Exception) -> str:
    return f"its crawl cannot be begun from a template. {error}"


def _of_new_crawls(pipeline: Pipeline, seeds: Sequence[ReadSeed]) -> list[ReadSeed]:
    return [each for each in seeds if not pipeline.exists(pipeline.crawls.named(each.crawl))]


def _usable_templates(pipeline: Pipeline, seeds: Sequence[ReadSeed], topic: SeedsTopic) -> dict[str, tuple[str, str]]:
    """Returns, by name, each new crawl's id and the first existing template that its seeds name."""
    named, found = pipeline.crawls.named, dict[str, tuple[str, str]]()
    for each in _of_new_crawls(pipeline, seeds):
        crawl, template = named(each.crawl), each.seed.template
        if template and pipeline.exists(named(template)) and not is_forgotten_seed(each.record, crawl, topic):
            found.setdefault(crawl.name, (crawl.id, template))
    return found


async def _store(pipeline: Pipeline, templates: dict[str, tuple[str, str]]) -> None:
    """Stores the crawls, except those that another worker or a command has stored or forgotten meanwhile."""

    def begin(crawl: Crawl) -> Crawl | None:
        id, template = templates[crawl.name]
        if crawl.id != id or pipeline.exists(crawl) or not pipeline.exists(pipeline.crawls.named(template)):
            return pipeline.crawls.crawls.get(crawl.name)
        return with_template(pipeline, crawl, template)

    async for _ in write_changes(pipeline, templates, begin):
        pass  # A crawl's first record is no event.
