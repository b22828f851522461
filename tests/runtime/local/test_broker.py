import asyncio
import os
import shutil
import signal
import subprocess
import sys
from types import SimpleNamespace

import psutil
import pytest
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.kafka.broker import LocalBroker
from crawlpipe.runtime.local.kafka.broker_log import BrokerLog
from tests.support.kafka import free_port
from tests.support.processes import ended, eventually

WARMED_UP = ("__consumer_offsets", "__transaction_state")
PARENT = """
import pathlib, sys
from crawlpipe.runtime.local.kafka.broker import LocalBroker
broker = LocalBroker(pathlib.Path(sys.argv[1]), int(sys.argv[2]))
broker.launch()
print(broker.pid, flush=True)
sys.stdin.read()
"""


async def create_and_send(address, topic, value):
    admin = AIOKafkaAdminClient(bootstrap_servers=address)
    await admin.start()
    await admin.create_topics([NewTopic(topic, 1, 1)])
    await admin.close()
    options = {"transactional_id": topic, "max_request_size": 2 * len(value) + 1000}
    async with AIOKafkaProducer(bootstrap_servers=address, **options) as producer, producer.transaction():
        await producer.send_and_wait(topic, value)


async def read_first(address, topic):
    options = {"group_id": topic, "auto_offset_reset": "earliest", "isolation_level": "read_committed"}
    async with AIOKafkaConsumer(topic, bootstrap_servers=address, **options) as consumer:
        return (await asyncio.wait_for(consumer.getone(), 60)).value


async def test_the_shared_broker_has_groups_transactions_and_room_for_big_pages(broker, prefix):
    page = os.urandom(20 * 2**20)
    await create_and_send(broker, f"{prefix}pages", page)
    assert await read_first(broker, f"{prefix}pages") == page


@pytest.mark.kafka
async def test_records_outlive_a_kill_in_a_half_formatted_folder_with_an_awkward_name(tmp_path):
    folder = tmp_path / "données, 100% \\"
    (folder / "kafka/data").mkdir(parents=True)
    (folder / "kafka/data/meta.properties").touch()
    with LocalBroker(folder, free_port()) as broker:
        address = broker.address
        listening = [c.laddr.ip for c in psutil.Process(broker.pid).net_connections() if c.status == "LISTEN"]
        assert listening == ["127.0.0.1", "127.0.0.1"]
        eventually(lambda: all((folder / f"kafka/data/{topic}-0").exists() for topic in WARMED_UP))
        await create_and_send(address, "kept", b"value")
        os.kill(broker.pid, signal.SIGKILL)
        eventually(lambda: not broker.alive())
        assert broker.cause_of_death() == "it ended with signal 9"
        broker.start()  # The kill usually comes before the transaction's commit marker is written.
        assert BrokerLog(folder / "kafka/fencing.log").fenced_a_broker
        assert await read_first(address, "kept") == b"value"
    assert ended(broker.pid)


@pytest.mark.kafka
def test_a_folder_is_free_again_once_the_broker_s_parent_is_killed(tmp_path, monkeypatch):
    port, pipe = free_port(), subprocess.PIPE
    broker = LocalBroker(tmp_path, port)
    with subprocess.Popen([sys.executable, "-c", PARENT, tmp_path, str(port)], stdin=pipe, stdout=pipe) as parent:
        orphan = int(parent.stdout.readline())
        with monkeypatch.context() as patch, pytest.raises(CrawlpipeError, match="Another broker is using"):
            patch.setattr("crawlpipe.runtime.local.kafka.broker.MAX_HANDOVER_SECONDS", 0)
            broker.launch()
        parent.kill()
    broker.launch()
    eventually(lambda: ended(orphan))
    assert broker.alive()
    broker.stop()
    assert not broker.alive()


@pytest.mark.kafka
def test_a_broker_that_dies_while_starting_says_why_in_one_line(tmp_path):
    broker = LocalBroker(tmp_path, free_port(), {"num.io.threads": "many"})
    with pytest.raises(CrawlpipeError, match=r"^The local broker did not start: Invalid value many .*num\.io.*\)\.$"):
        broker.start()


@pytest.mark.kafka
def test_a_java_that_refuses_to_run_is_quoted(tmp_path, monkeypatch):
    monkeypatch.setenv("JAVA_TOOL_OPTIONS", "-Xmx1q")
    with pytest.raises(CrawlpipeError, match="did not start: Invalid maximum heap size: -Xmx1q"):
        LocalBroker(tmp_path, free_port()).start()


@pytest.mark.kafka
def test_a_full_disk_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=4096))
    with pytest.raises(CrawlpipeError, match=r"the disk that holds .* is full"):
        LocalBroker(tmp_path).start()
