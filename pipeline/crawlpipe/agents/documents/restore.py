"""Brings a local store up to its partition's last checkpoint. The store is a cache: deleting it loses nothing."""

import logging
import time
from contextlib import aclosing, closing
from pathlib import Path

from crawlpipe.agents.documents.records import POSITION_KEY, STATE_TOPIC, Position
from crawlpipe.agents.documents.store import DocumentStore, Mark
from crawlpipe.frontier.restore import delete_store
from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.document_updates import UPDATES_TOPIC
from crawlpipe.model.messages import rejection_message

log = logging.getLogger(__name__)


async def discard_if_outdated(pipeline: Pipeline, partition: int, path: Path) -> None:
    """Deletes the store if it is another topic's cache, or so old that it could miss a tombstone."""
    topic_id, ends = await pipeline.offsets.topic_id(STATE_TOPIC), await pipeline.offsets.high_watermarks(STATE_TOPIC)
    with closing(DocumentStore(path)) as store:
        mark = store.mark()
    behind = ends[partition] - mark.offset  # By one, it lacks only its last transaction's marker.
    is_recent = mark.at > time.time() - pipeline.layout.tombstones[STATE_TOPIC] / 2
    if not (mark.topic_id == topic_id and behind >= 0 and (behind <= 1 or is_recent)):
        delete_store(path)


async def restore(pipeline: Pipeline, partition: int, store: DocumentStore) -> Position:
    """Loads the records that the store lacks, and returns where the updates go on. The last owner must be fenced."""
    offsets = pipeline.offsets
    topic_id, ends = await offsets.topic_id(STATE_TOPIC), await offsets.high_watermarks(STATE_TOPIC)
    start = max(store.mark().offset, (await offsets.starts(STATE_TOPIC))[partition])
    async with aclosing(read_range(pipeline.cluster, STATE_TOPIC, {partition: start}, ends)) as batches:
        async for records in batches:
            for record in records:
                try:
                    store.load((record.key or b"").decode(), record.value, time.time())
                except (ValueError, RecursionError) as error:
                    log.warning("The record at %s of %s is rejected: %s.", record.place, STATE_TOPIC, error)
                    await pipeline.producer.publish([rejection_message(record, error)])
            store.commit(Mark(topic_id, records[-1].place.offset + 1, time.time()))  # A rebalance may cancel it.
    store.commit(Mark(topic_id, ends[partition], time.time()))
    return await _position(pipeline, partition, store.get(POSITION_KEY, Position))


async def _position(pipeline: Pipeline, partition: int, saved: Position | None) -> Position:
    """Returns the saved position, or the start of a topic that it is not of."""
    topic_id = await pipeline.offsets.topic_id(UPDATES_TOPIC)
    if saved and saved.topic_id == topic_id:
        return saved
    return Position((await pipeline.offsets.starts(UPDATES_TOPIC))[partition], topic_id)
