"""Runs the `crawlpipe` command as a user would, on the shared broker."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import contextmanager

from crawlpipe.kafka.admin.topic_layout import apply_topics, check_topics
from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.consume.topic_reader import read_range
from crawlpipe.kafka.pipeline import open_pipeline
from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.worker_settings import KafkaSettings
from tests.support.web import NETWORK

COMMAND = [sys.executable, "-m", "crawlpipe"]
BRISK = ["--set", "politeness.delay=0", "--set", "retry.backoff=0.1"]


def with_topics(folder, broker, prefix):
    """An installation with new topics of two partitions, and no worker."""
    asyncio.run(apply_topics(Cluster(broker, prefix, KafkaSettings(partitions=2))))
    return Installation(folder, broker, prefix)


class Installation:
    """One set of topics, and a folder to work in. With no broker, commands use the folder's local one."""

    def __init__(self, folder, broker=None, prefix="crawl."):
        self.folder, self.broker, self.prefix = folder, broker, prefix
        own = {"CRAWLPIPE_PREFIX": prefix, "CRAWLPIPE_ALLOW_NETWORK": NETWORK}
        own |= {"CRAWLPIPE_BROKER": broker} if broker else {}
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("CRAWLPIPE_")} | own

    def run(self, *arguments, code=0, input=None, timeout=120):
        """Returns the ended process, having checked its exit code."""
        argv = [*COMMAND, *map(str, arguments)]
        ended = subprocess.run(
            argv, cwd=self.folder, env=self.env, input=input or "", text=True, capture_output=True, timeout=timeout
        )
        assert ended.returncode == code, ended.stderr
        return ended

    @contextmanager
    def started(self, *arguments, **options):
        """A command in the background, which gets SIGTERM at the end."""
        process = subprocess.Popen(
            [*COMMAND, *map(str, arguments)], cwd=self.folder, env=self.env, text=True, **options
        )
        with process:
            try:
                yield process
            finally:
                process.terminate()
                try:
                    process.wait(20)
                finally:
                    process.kill()

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json").stdout)

    def lines(self, *arguments):
        """The JSON lines that a command prints."""
        return [json.loads(line) for line in self.run(*arguments).stdout.split("\n") if line]

    def crawl(self, name, *arguments):
        """Seeds a crawl with no delay, waits for running workers to finish it, and returns its status."""
        return self.json("seed", "--name", name, "--wait", *BRISK, *arguments)

    def using(self, work):
        """Runs an async function of a `Pipeline` in this process."""

        async def connect():
            cluster = Cluster(self.broker, self.prefix)
            async with open_pipeline(cluster, await check_topics(cluster)) as pipeline:
                return await work(pipeline)

        return asyncio.run(connect())

    def records(self, topic):
        """All that a topic holds now."""

        async def read(pipeline):
            if feature := declared_topics()[topic].feature:
                assert await pipeline.has_topics(feature)
            starts, ends = await pipeline.offsets.starts(topic), await pipeline.offsets.ends(topic)
            return [record async for records in read_range(pipeline.cluster, topic, starts, ends) for record in records]

        return self.using(read)

    def values(self, topic, crawl=None):
        """The JSON on a result or event topic."""
        return [
            json.loads(each.value)
            for each in self.records(topic)
            if not crawl or each.header("crawl") == crawl.encode()
        ]
