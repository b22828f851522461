"""`crawlpipe topics`"""

from collections.abc import Iterator

import click

from crawlpipe.cli import options
from crawlpipe.cli.output import print_report
from crawlpipe.kafka.admin.requirements import Requirements, requirements_of
from crawlpipe.kafka.admin.topic_layout import TopicLayout, apply_topics, check_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.model.display_text import plural
from crawlpipe.runtime.services import open_services
from crawlpipe.runtime.shutdown import run_until_signal
from crawlpipe.topology import STAGES


@click.group()
def topics() -> None:
    """Create, verify or describe the topics.

    \b
    Example:
      crawlpipe topics apply --broker kafka:9092
    """


@topics.command()
@options.json_option
@options.common_options
def apply(common: options.Common, as_json: bool) -> None:
    """Create the topics that are missing, and verify the others.

    \b
    Example:
      crawlpipe topics apply --broker kafka:9092
    """
    with open_services(common.target, "topics", create=True) as services:
        _report(services.cluster, *run_until_signal(apply_topics(services.cluster)), as_json)


@topics.command()
@options.json_option
@options.common_options
def check(common: options.Common, as_json: bool) -> None:
    """Verify the topics, and change nothing.

    \b
    Example:
      crawlpipe topics check --broker kafka:9092
    """
    with open_services(common.target, "topics") as services:
        _report(services.cluster, run_until_signal(check_topics(services.cluster)), [], as_json)


@topics.command("print")
@options.json_option
@options.common_options
def print_(common: options.Common, as_json: bool) -> None:
    """List the topics, groups, transactional ids and ACLs that a cluster's owner must provide. It needs no broker.

    \b
    Example:
      crawlpipe topics print --prefix acme.crawl.
    """
    required = requirements_of(Cluster("", common.target.prefix, common.target.settings.kafka), STAGES)
    print_report(required, _requirement_lines(required), as_json)


def _requirement_lines(required: Requirements) -> Iterator[str]:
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


def _report(cluster: Cluster, layout: TopicLayout, created: list[str], as_json: bool) -> None:
    partitions = {cluster.topic(name): count for name, count in layout.partitions.items()}
    lines = [*(f"Created {name}." for name in created), f"All {plural(len(partitions), 'topic')} are as declared."]
    print_report({"partitions": partitions, "created": created, "max_value_bytes": layout.limit}, lines, as_json)
