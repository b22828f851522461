"""What can be checked of the containers without a Docker engine."""

import importlib
from pathlib import Path
from unittest import mock

import yaml

from crawlpipe.runtime.local.kafka.properties import server_properties
from crawlpipe.topology import STAGES
from tests.support.kafka import kafka_container

SERVICES = yaml.safe_load((Path(__file__).parents[2] / "docker/compose.yaml").read_text())["services"]


def test_compose_publishes_on_loopback_only():
    assert {port.split(":")[0] for service in SERVICES.values() for port in service.get("ports", ())} == {"127.0.0.1"}


def test_the_commands_in_compose_parse():
    for service in "worker", "render", "dashboard":
        name, *arguments = SERVICES[service]["command"]
        command = getattr(importlib.import_module(f"crawlpipe.cli.commands.{name}"), name)
        assert command.make_context(name, arguments).params["http"].port == 19080


def test_compose_runs_each_stage_once():
    stages = [name for service in ("worker", "render") for name in SERVICES[service]["command"][-1].split(",")]
    assert sorted(stages) == sorted(stage.name for stage in STAGES)


def test_each_one_node_container_can_hold_groups_and_transactions():
    """By default Kafka wants three replicas of both, and a worker would wait for ever."""
    with mock.patch("testcontainers.core.container.DockerClient"):
        environments = kafka_container().env, SERVICES["kafka"]["environment"]
    local = server_properties(1, 2, {})
    for key in (
        "offsets.topic.replication.factor",
        "transaction.state.log.replication.factor",
        "transaction.state.log.min.isr",
    ):
        assert [str(each["KAFKA_" + key.upper().replace(".", "_")]) for each in environments] == [local[key]] * 2
