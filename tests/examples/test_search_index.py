import asyncio
import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient, NewTopic

from crawlpipe.model.documents import document_key
from tests.support.commands import Installation
from tests.support.processes import eventually

COMMAND = [sys.executable, Path(__file__).parents[2] / "examples/search_index.py"]
A = "https://a.example"


async def create_topic(broker, topic):
    admin = AIOKafkaAdminClient(bootstrap_servers=broker)
    await admin.start()
    await admin.create_topics([NewTopic(topic, 3, 1, topic_configs={"cleanup.policy": "compact"})])
    await admin.close()


async def produce(broker, topic, committed, aborted):
    """Writes two transactions. Each maps a path to a title and a text, or to None for a removal."""
    async with AIOKafkaProducer(bootstrap_servers=broker, transactional_id=topic) as producer:
        for pages, end in ((committed, producer.commit_transaction), (aborted, producer.abort_transaction)):
            await producer.begin_transaction()
            for path, page in pages.items():
                value = page and json.dumps({"url": A + path, "title": page[0], "main_text": page[1]}).encode()
                await producer.send_and_wait(topic, value, document_key("docs", A + path).encode())
            await end()


def test_the_index_holds_what_is_committed_and_goes_on_from_its_own_offsets(broker, prefix, tmp_path):
    place, topic = {"cwd": tmp_path, "env": Installation(tmp_path, broker, prefix).env}, f"{prefix}documents"

    def run(*arguments):
        return subprocess.check_output([*COMMAND, *arguments], text=True, timeout=60, **place)

    def write(committed):
        asyncio.run(produce(broker, topic, committed, {"/aborted": ("Never", "No otter."), "/kept": None}))

    def texts():
        with closing(sqlite3.connect(tmp_path / "index.sqlite")) as index:
            return {url.removeprefix(A): text for url, text in index.execute("SELECT url, text FROM documents")}

    asyncio.run(create_topic(broker, topic))
    write(
        {"/kept": ("Sea\x1b[2J\u202e\nlife", "An otter\x07 swims."), "/edited": (None, "Old."), "/gone": ("G", "Gone.")}
    )
    run("update")
    assert texts() == {"/kept": "An otter\x07 swims.", "/edited": "Old.", "/gone": "Gone."}
    assert run("search", "otter", '"swims(') == f"Sea [2J life\n  {A}/kept\n  An [otter] [swims].\n\n"

    with closing(sqlite3.connect(tmp_path / "index.sqlite")) as index, index:  # Reading it all again would undo this.
        index.execute("UPDATE documents SET text = 'Read once.' WHERE url = ?", (f"{A}/kept",))
    write({"/edited": (None, "New."), "/gone": None, "/unknown": None})
    with subprocess.Popen([*COMMAND, "follow"], **place) as follower:
        try:
            eventually(lambda: texts() == {"/kept": "Read once.", "/edited": "New."})
            write({"/late": ("Late", "Late.")})
            eventually(lambda: texts() == {"/kept": "Read once.", "/edited": "New.", "/late": "Late."})
        finally:
            follower.kill()
