import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest

from crawlpipe.agents.render import answers
from crawlpipe.agents.render.agent import RenderAgent
from crawlpipe.model.messages import NOWHERE, Record
from crawlpipe.model.renders_topic import RenderDone, renders_message
from crawlpipe.topology import RENDER


@pytest.fixture(params=[b"no JSON", b'{"x":' + b"[" * 100_000], ids=["no JSON", "nested too deeply"])
def stray(request):
    return Record("renders", NOWHERE, None, request.param)


async def test_the_agent_rejects_a_stray_record(stray):
    producer = AsyncMock()
    await RenderAgent.__call__(SimpleNamespace(_producer=producer), SimpleNamespace(read=lambda: stray))
    assert [message.topic for message in producer.publish.call_args.args[0]] == ["rejected"]


async def test_answers_are_read_past_a_stray_record(stray, monkeypatch):
    done = stray._replace(value=renders_message("a.example", RenderDone("job")).value)

    @asynccontextmanager
    async def open_reader(*_):
        yield SimpleNamespace(positions={}, read=AsyncMock(side_effect=[[stray, done], asyncio.CancelledError]))

    monkeypatch.setattr(answers, "open_reader", open_reader)
    known = answers.Answers()
    with pytest.raises(asyncio.CancelledError):
        await known.follow(AsyncMock(), RENDER, [])
    assert known.is_done("job")
