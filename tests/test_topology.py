"""The Faust app, and agents that are declared on it as `topology.py` declares them."""

import asyncio
import subprocess
import sys

import pytest

from crawlpipe import topology
from crawlpipe.kafka.agent_stats import read_agent_stats
from crawlpipe.kafka.cluster import worker_name
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.messages import Message
from crawlpipe.model.stages import Stage
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.runtime.worker import running_agents
from tests.support.operating import page_port, request, samples
from tests.support.processes import eventually
from tests.support.web import page, redirect

COPY = Stage("copy", reads="events", writes=("rejected",))


@pytest.fixture
def run_copy(installation, tmp_path, monkeypatch):
    """Runs a worker with one more agent, until an async function of the pipeline returns."""

    def run(declaration, work):
        monkeypatch.setitem(topology.STAGES, COPY, declaration)

        async def beside_the_worker(pipeline):
            async with TaskGroup() as tasks, running_agents(pipeline, WorkerSettings(), [COPY], tmp_path, tasks):
                return await asyncio.wait_for(tasks.watch(work(pipeline)), 60)

        return installation.using(beside_the_worker)

    return run


def handling(handle, ack=True):
    def declare(app, worker):
        @app.agent(app.consume(COPY))
        async def copy(batches):
            async for batch in batches:
                await handle(batch.records, worker.producer(COPY))
                if ack:
                    batch.ack()

    return declare


async def send(pipeline, value=b"value"):
    await pipeline.producer.publish([Message("events", "key", value, 0)])


async def send_for_ever(pipeline):
    while True:
        await send(pipeline)
        await asyncio.sleep(0.05)


def committed(installation):
    return sum(installation.using(lambda pipeline: pipeline.offsets.committed(COPY)).values())


def test_the_stages_name_only_declared_topics_and_leave_none_out():
    used = {topic for stage in topology.STAGES for topic in (stage.reads, *stage.writes)}
    assert used == set(declared_topics())


def test_the_stages_are_known_without_importing_faust_or_aiohttp():
    program = "import sys, crawlpipe.topology; print(*sys.modules)"
    imported = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "crawlpipe.topology" in imported and not {"faust", "aiohttp"} & set(imported)


def test_one_declaration_gives_an_agent_that_reads_writes_and_commits(run_copy, installation):
    async def copy(records, producer):
        await producer.publish([Message("rejected", "key", each.value, 0) for each in records])

    async def work(pipeline):
        await send(pipeline, b"first")
        await send(pipeline, b"second")
        await pipeline.offsets.wait_until_consumed(COPY)

    run_copy(handling(copy), work)
    assert [each.value for each in installation.records("rejected")] == [b"first", b"second"]
    assert committed(installation) == 2


async def raises(records, producer):
    raise ZeroDivisionError("in the agent")


async def is_cancelled(records, producer):
    raise asyncio.CancelledError


async def writes_elsewhere(records, producer):
    await producer.publish([Message("orders", "key", b"", 0)])


async def does_nothing(records, producer):
    pass


@pytest.mark.parametrize(
    ("declaration", "error", "words"),
    [
        (handling(raises), ZeroDivisionError, "in the agent"),
        (handling(is_cancelled), RuntimeError, "cancelled"),
        (handling(writes_elsewhere), KeyError, "orders"),
        (handling(does_nothing, ack=False), RuntimeError, "before it had acked"),
    ],
)
def test_an_agent_that_fails_ends_the_worker_and_commits_nothing(run_copy, installation, declaration, error, words):
    with pytest.raises(error, match=words):
        run_copy(declaration, send_for_ever)
    assert committed(installation) == 0


def test_a_timer_that_fails_ends_the_worker(run_copy):
    def declare(app, worker):
        handling(does_nothing)(app, worker)

        @app.timer(0.05)
        async def chore():
            raise ZeroDivisionError("in the timer")

    with pytest.raises(ZeroDivisionError, match="in the timer"):
        run_copy(declare, send_for_ever)


def test_the_sensor_shows_the_queue_of_a_busy_agent_and_then_its_batch_time(run_copy, tmp_path):
    release = asyncio.Event()

    async def stats_when(condition, meanwhile):
        while not (found := [each for each in read_agent_stats([tmp_path]).get(worker_name(), []) if condition(each)]):
            await meanwhile()
            await asyncio.sleep(0.05)
        return found[0]

    async def work(pipeline):
        busy = await stats_when(lambda stats: stats.queue_depth >= 2, lambda: send(pipeline))
        release.set()
        return busy, await stats_when(lambda stats: stats.batches and not stats.queue_depth, lambda: asyncio.sleep(0))

    busy, done = run_copy(handling(lambda *_: release.wait()), work)
    assert (busy.stage, busy.batches, busy.batch_seconds) == ("copy", 0, 0)
    assert done.batch_seconds > 0


def test_metrics_have_each_agents_figures_and_a_features_once_it_is_asked_for(installation, web, tmp_path):
    site, log = web.site({"/": redirect(302, "/a"), "/a": page()}), tmp_path / "log"
    agents = {(stage.name, "0") for stage in topology.CORE_STAGES}

    def positive(name):
        return {labels for labels, value in samples(request(port, "/metrics").text, name).items() if value > 0}

    with log.open("w") as stderr, installation.started("worker", "--http", 0, stderr=stderr):
        port = page_port(log)
        installation.crawl("news", site.url())
        eventually(lambda: positive("crawlpipe_agent_batch_seconds_count") == agents)
        assert positive("crawlpipe_agent_batch_seconds_sum") == agents
        assert samples(request(port, "/metrics").text, "crawlpipe_agent_queue_depth").keys() == agents
        assert request(port, "/healthz").status == 200
        assert not installation.using(lambda pipeline: pipeline.has_topics("documents"))

        installation.run("set", "news", "output.documents=true")
        with_documents = {*agents, ("documents", "0")}
        eventually(
            lambda: samples(request(port, "/metrics").text, "crawlpipe_agent_queue_depth").keys() == with_documents
        )
        eventually(lambda: installation.json("status")["agents"][-1]["unowned"] == [])
        assert installation.json("status")["agents"][-1]["stage"] == "documents"
