"""Prints each attribute of aiokafka that importing crawlpipe changes. Given a broker and a prefix, it uses it too."""

import asyncio
import importlib
import pkgutil
import sys

# aiokafka itself counts the producers that anyone creates.
OWN_STATE = {"aiokafka.producer.producer.AIOKafkaProducer._PRODUCER_CLIENT_ID_SEQUENCE"}


def import_all(name):
    package = importlib.import_module(name)
    names = [module.name for module in pkgutil.walk_packages(package.__path__, f"{name}.")]
    return [package, *(importlib.import_module(name) for name in names if not name.endswith("__main__"))]


def snapshot(modules):
    owners = {module.__name__: module for module in modules}
    for module in modules:
        classes = [each for each in vars(module).values() if isinstance(each, type)]
        owners |= {f"{module.__name__}.{each.__name__}": each for each in classes if each.__module__ == module.__name__}
    return {f"{path}.{key}": value for path, owner in owners.items() for key, value in vars(owner).items()}


async def use_clients(broker, prefix):
    from crawlpipe.kafka.admin.topic_layout import apply_topics
    from crawlpipe.kafka.cluster import Cluster
    from crawlpipe.kafka.pipeline import open_pipeline
    from crawlpipe.kafka.produce.checkpoint_writer import open_checkpoint_writer
    from crawlpipe.model.worker_settings import KafkaSettings

    cluster, value = Cluster(broker, prefix, KafkaSettings(partitions=1)), bytes(100_000)
    layout, _ = await apply_topics(cluster)
    async with open_pipeline(cluster, layout) as pipeline, open_checkpoint_writer(pipeline, 0) as writer:
        await writer.write({("hosts", "key"): value})
    async with cluster.consumer(group_id=cluster.group("reader"), auto_offset_reset="earliest") as consumer:
        consumer.assign([cluster.partition("hosts", 0)])
        assert (await consumer.getone()).value == value


if __name__ == "__main__":
    modules = import_all("aiokafka")
    before = snapshot(modules)
    import_all("crawlpipe")
    if sys.argv[1:]:
        asyncio.run(use_clients(*sys.argv[1:]))
    after = snapshot(modules)
    for name in sorted((before | after).keys() - OWN_STATE):
        if before.get(name, ...) is not after.get(name, ...):
            print(name)
