"""Changes crawls for a command, and publishes the events that follow."""

import time
from collections.abc import Iterable

from crawlpipe.kafka.crawl_changes import Change, Update, write_changes
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.messages import event_message


async def update_crawls(pipeline: Pipeline, names: Iterable[str], change: Change) -> dict[str, Update]:
    """Applies `change` to each crawl, as `write_changes` does, and publishes changes of state."""
    updates: dict[str, Update] = {}
    async for applied in write_changes(pipeline, names, change):
        await _publish_events(pipeline, applied.values())
        updates |= applied
    return updates


async def _publish_events(pipeline: Pipeline, updates: Iterable[Update]) -> None:
    events = [event_message(event, each.after.name, time.time()) for each in updates if (event := _event(*each))]
    await pipeline.producer.publish(events)


def _event(before: Crawl, after: Crawl) -> str | None:
    if not after.revision:
        return None
    if after.incarnation != before.incarnation:
        return "forgotten"
    if after.state == before.state or (before.state, after.state) == ("forgotten", "running"):
        return None
    return "resumed" if after.state == "running" else after.state
