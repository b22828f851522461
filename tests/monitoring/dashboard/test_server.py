import asyncio
from types import SimpleNamespace

import aiohttp
import pytest

from crawlpipe.monitoring.dashboard import server
from crawlpipe.monitoring.dashboard.addresses import listen, parse_address


@pytest.fixture
def monitor():
    """Kafka never answers, and an explanation takes until `done` is set."""
    begun, done = asyncio.Queue(), asyncio.Event()

    async def explain(url, name):
        begun.put_nowait(url)
        await done.wait()
        return [url, name]

    async def metrics():
        return b"crawlpipe_healthy 1\n"

    return SimpleNamespace(problems=asyncio.Future, metrics=metrics, explain=explain, begun=begun, done=done)


@pytest.fixture
async def client(monitor):
    with listen(parse_address("0")) as listener:
        async with server.serve_http(listener, monitor), aiohttp.ClientSession(f"http://{listener.address}") as client:
            yield client


async def test_the_page_may_load_only_its_own_files(client):
    response = await client.get("/")
    policy = response.headers["Content-Security-Policy"]
    assert response.content_type == "text/html" and "default-src 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize(("path", "status"), [("/", 403), ("/state", 403), ("/explain", 403), ("/metrics", 200)])
async def test_a_foreign_name_reaches_only_the_probes(client, path, status):
    assert (await client.get(path, headers={"Host": "a.example"})).status == status


async def test_nothing_can_be_written(client):
    assert [(await client.post(path)).status for path in ("/", "/state", "/explain")] == [405] * 3


async def test_another_site_cannot_start_an_explanation(client, monitor):
    assert (await client.get("/explain?url=a", headers={"Sec-Fetch-Site": "cross-site"})).status == 403
    assert monitor.begun.empty()


async def test_only_a_few_explanations_run_at_once(client, monitor):
    running = [asyncio.ensure_future(client.get("/explain?url=a")) for _ in range(server.MAX_EXPLAINS)]
    for _ in running:
        await monitor.begun.get()
    assert (await client.get("/explain?url=b")).status == 429
    monitor.done.set()
    assert {each.status for each in await asyncio.gather(*running)} == {200}
    assert await (await client.get("/explain?url=b&name=news")).json() == ["b", "news"]


async def test_health_fails_when_kafka_does_not_answer(client, monkeypatch):
    monkeypatch.setattr(server, "MAX_ANSWER_SECONDS", 0.01)
    response = await client.get("/healthz")
    assert (response.status, await response.text()) == (503, "Kafka did not answer in time.\n")
