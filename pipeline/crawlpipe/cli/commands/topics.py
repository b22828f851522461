"""`crawlpipe topics`"""

from collections.abc import Iterator
from typing import NamedTuple

import click

from crawlpipe.cli import options
from crawlpipe.cli.output import print_report
from crawlpipe.kafka.admin.feature_topics import FeatureUnavailable, create_feature, find_feature
from crawlpipe.kafka.admin.requirements import Requirements, Resources, requirements_of
from crawlpipe.kafka.admin.topic_layout import TopicLayout, apply_topics, check_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.topic_catalog import declared_topics, topics_of
from crawlpipe.model.display_text import format_duration, plural
from crawlpipe.model.features import FEATURES
from crawlpipe.runtime.services import open_services
from crawlpipe.runtime.shutdown import run_until_signal
from crawlpipe.topology import STAGES

_TOMBSTONES = "delete.retention.ms"


class _Found(NamedTuple):
    layout: TopicLayout
    created: list[str]
    unavailable: dict[str, str]  # By feature, why it has no topics.


@options.command(example="topics apply --broker kafka:9092")
@options.json_option
def apply(common: options.Common, as_json: bool) -> None:
    """Create the topics that are missing, and verify the others.

    If the cluster refuses those that only some crawls need, it says so and still succeeds.
    """
    with open_services(common.target, "topics", create=True) as services:
        _report(services.cluster, run_until_signal(_apply(services.cluster)), as_json)


@options.command(example="topics check --broker kafka:9092")
@options.json_option
def check(common: options.Common, as_json: bool) -> None:
    """Verify the topics, and change nothing. Those that only some crawls need may be missing."""
    with open_services(common.target, "topics") as services:
        _report(services.cluster, run_until_signal(_check(services.cluster)), as_json)


@options.command(example="topics print --prefix acme.crawl.", name="print")
@options.json_option
def print_(common: options.Common, as_json: bool) -> None:
    """List the topics, groups, transactional ids and ACLs that a cluster's owner must provide. It needs no broker."""
    required = requirements_of(Cluster("", common.target.prefix, common.target.settings.kafka), STAGES)
    print_report(required, _requirement_lines(required), as_json)


_HELP = options.help_text("Create, verify or describe the topics.", example="topics apply --broker kafka:9092")
topics = click.Group("topics", [apply, check, print_], help=_HELP)


async def _apply(cluster: Cluster) -> _Found:
    found = _Found(*await apply_topics(cluster), {})
    for feature in FEATURES:
        try:
            found.created.extend(await create_feature(cluster, found.layout, feature))
        except FeatureUnavailable as error:
            found.unavailable[feature] = error.cause
    return found


async def _check(cluster: Cluster) -> _Found:
    found = _Found(await check_topics(cluster), [], {})
    for feature in FEATURES:
        existing = await find_feature(cluster, found.layout, feature)
        if missing := [cluster.topic(name) for name in topics_of(feature) if name not in existing]:
            found.unavailable[feature] = f"{', '.join(missing)} cannot be found."
    return found


def _requirement_lines(required: Requirements) -> Iterator[str]:
    yield from _resource_lines(required)
    for feature, resources in required.features.items():
        yield from ("", f"Only for crawls with {FEATURES[feature].setting}:", "")
        yield from (line and f"  {line}" for line in _resource_lines(resources))


def _resource_lines(required: Resources) -> Iterator[str]:
    width = max(len(acl.name) for acl in required.acls)
    yield "Topics, with their partitions. Those marked * need the same count, and it can never change."
    for topic in required.topics:
        config = " ".join(f"{key}={value}" for key, value in topic.config.items())
        yield f"  {topic.name:{width}} {topic.partitions:4}{'*' if topic.aligned else ' '} {config}"
    yield from ("", "Consumer groups", *(f"  {group}" for group in required.groups))
    yield from ("", "Transactional ids", *(f"  {name}" for name in required.transactional_ids))
    yield from ("", "ACLs. `crawlpipe prune` also needs Delete on the topics.")
    for acl in required.acls:
        yield f"  {acl.resource:16} {acl.name:{width}}  {acl.pattern:8}  {', '.join(acl.operations)}"


def _report(cluster: Cluster, found: _Found, as_json: bool) -> None:
    layout, created, unavailable = found
    partitions = {cluster.topic(name): count for name, count in layout.partitions.items()}
    lines = [*(f"Created {name}." for name in created), f"All {plural(len(partitions), 'topic')} are as declared."]
    lines += _lower_limits(cluster, layout)
    lines += [f"Only crawls with {FEATURES[name].setting} need more. {why}" for name, why in unavailable.items()]
    report = {"partitions": partitions, "created": created, "max_value_bytes": layout.limit, "unavailable": unavailable}
    print_report(report, lines, as_json)


def _lower_limits(cluster: Cluster, layout: TopicLayout) -> Iterator[str]:
    declared = declared_topics()
    if layout.message_bytes < (size := int(declared["fetched"].config["max.message.bytes"])):
        yield f"A message holds {layout.message_bytes:,} bytes, not {size:,}: a larger body is truncated."
    for name, seconds in layout.tombstones.items():
        topic = declared[name]
        if _TOMBSTONES in topic.essential and seconds < (wanted := int(topic.config[_TOMBSTONES]) / 1000):
            kept = f"keeps tombstones for {format_duration(seconds)}, not {format_duration(wanted)} ({_TOMBSTONES})"
            yield f"{cluster.topic(name)} {kept}: a consumer that falls further behind misses removals."
