"""Real Kafka for tests: in a container where a Docker engine answers, and otherwise the local broker."""

import os
from contextlib import contextmanager
from pathlib import Path

from crawlpipe.runtime.local.kafka.broker import LocalBroker
from crawlpipe.runtime.local.kafka.properties import MAX_MESSAGE_BYTES
from crawlpipe.runtime.local.ports import reserve_any_port


def free_port():
    """A port for a broker of the test's own, which leaves the default one to whoever else is on the machine."""
    port = reserve_any_port()
    port.release()
    return port.number


@contextmanager
def running_kafka(folder):
    """Yield a broker's HOST:PORT."""
    if docker_answers():
        with kafka_container() as container:
            yield container.get_bootstrap_server()
    else:
        with LocalBroker(folder, free_port()) as broker:
            yield broker.address


def docker_answers():
    signs = (Path("/var/run/docker.sock"), Path.home() / ".testcontainers.properties")
    if not (os.environ.get("DOCKER_HOST") or any(sign.exists() for sign in signs)):
        return False
    try:
        from testcontainers.core.docker_client import DockerClient

        return DockerClient().client.ping()
    except Exception:  # The library is missing, or the engine is stopped or not ours to use.
        return False


def kafka_container():
    from testcontainers.community.kafka import KafkaContainer

    return (
        KafkaContainer()
        .with_kraft()
        .with_env("KAFKA_AUTO_CREATE_TOPICS_ENABLE", "false")
        .with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "500")
        .with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        .with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        .with_env("KAFKA_MESSAGE_MAX_BYTES", str(MAX_MESSAGE_BYTES))
    )
