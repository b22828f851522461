import secrets

import pytest
from hypothesis import HealthCheck, settings

from tests.support.commands import with_topics
from tests.support.kafka import running_kafka
from tests.support.web import Web

settings.register_profile(
    "repeatable", derandomize=True, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Marks the tests that get a broker from a fixture. Other tests that start one carry the mark themselves.

    The fault suite goes first and the files that need no broker last, so that all processes end together.
    """
    for item in items:
        if {"broker", "local", "managed", "up"} & set(item.fixturenames):
            item.add_marker("kafka")
    slow = {item.path for item in items if item.get_closest_marker("kafka")}
    items.sort(key=lambda item: (item.path not in slow, item.path.parent.name != "faults"))


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The HOST:PORT of a real Kafka broker that all tests share."""
    with running_kafka(tmp_path_factory.mktemp("broker")) as address:
        yield address


@pytest.fixture
def prefix():
    """A topic prefix that no other test has."""
    return f"t{secrets.token_hex(4)}."


@pytest.fixture
def web():
    with Web() as web:
        yield web


@pytest.fixture
def installation(broker, prefix, tmp_path):
    """New topics on the shared broker, with no worker."""
    return with_topics(tmp_path, broker, prefix)


@pytest.fixture(scope="session")
def running(broker, tmp_path_factory):
    """Topics and a worker that many tests share, which is much quicker. Each test names its own crawl."""
    installation = with_topics(tmp_path_factory.mktemp("running"), broker, "shared.")
    with installation.started("worker"):
        yield installation
