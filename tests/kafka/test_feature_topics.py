import asyncio

import pytest
from aiokafka.admin import NewTopic

from crawlpipe.kafka.admin.feature_topics import FeatureUnavailable
from crawlpipe.kafka.admin.topic_layout import apply_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.pipeline import open_pipeline
from crawlpipe.model.messages import Message
from crawlpipe.model.worker_settings import KafkaSettings

COMPACT = {"cleanup.policy": "compact", "max.message.bytes": "16777216"}
DAY = 86_400


def test_the_first_write_to_a_features_topic_makes_all_of_them_known_to_every_view(installation):
    async def work(pipeline):
        first, second = pipeline.producer.limited_to(["document-updates"]), pipeline.producer.limited_to(["documents"])
        with pytest.raises(KeyError, match="documents"):
            await first.publish([Message("documents", "key", b"", 0)])
        assert not await pipeline.has_topics("documents")
        await first.publish([Message("document-updates", "key", b"", 11)])
        await second.publish([Message("documents", "key", b"", 0)])
        return pipeline.layout, await pipeline.offsets.ends("document-updates")

    layout, ends = installation.using(work)
    assert ends == dict.fromkeys(range(11), 0) | {11: 1}
    assert (layout.tombstones["documents"], layout.tombstones["document-state"]) == (30 * DAY, DAY)
    assert installation.using(lambda pipeline: pipeline.has_topics("documents"))


async def test_a_features_topics_that_do_not_fit_are_named_until_they_do(broker, prefix):
    async def require(**topics):
        cluster = Cluster(broker, prefix, KafkaSettings(partitions=1, topics=topics))
        async with open_pipeline(cluster, (await apply_topics(cluster))[0]) as pipeline:
            await asyncio.gather(pipeline.require("documents"), pipeline.require("documents"))
            return pipeline.layout

    theirs = [
        NewTopic(f"{prefix}documents", 1, 1, topic_configs=COMPACT | {"delete.retention.ms": "5000"}),
        NewTopic(f"{prefix}small", 1, 1, topic_configs=COMPACT | {"max.message.bytes": "2000000"}),
        NewTopic(f"{prefix}document-state", 3, 1, topic_configs=COMPACT),
        NewTopic(f"{prefix}two", 2, 1, topic_configs=COMPACT),
    ]
    async with Cluster(broker).admin() as admin:
        await admin.create_topics(theirs)
    layout = await require()
    assert [layout.partitions[name] for name in ("orders", "document-updates", "document-state")] == [1, 3, 3]
    assert layout.tombstones["documents"] == 5
    for topics, words in [
        ({"documents": f"{prefix}small"}, "small has max.message.bytes=2000000, and needs the other topics' 16777216"),
        ({"document-state": f"{prefix}two"}, f"two has 2 partitions, and needs as many as {prefix}document-updates"),
        ({"hosts": f"{prefix}documents"}, "documents is already the topic `hosts`: set kafka.topics.documents"),
    ]:
        with pytest.raises(FeatureUnavailable, match=f"^output.documents cannot be used.*{words}"):
            await require(**topics)
