import pytest

from crawlpipe.model.messages import Message
from tests.support.memory import World, page

A = "http://a.example"


@pytest.mark.parametrize("value", [b"", b"{", b'{"id": 1}', b"\xff\xfe", b'{"url": "x", "crawl": "a b"}', b"[" * 9999])
async def test_an_unreadable_seed_is_rejected_and_the_next_is_served(value):
    world = World({})
    world.log.append(Message("seeds", "", value, 0))
    await world.seed(f"{A}/").run()
    (rejected,) = world.values("rejected")
    assert rejected["source"] == {"topic": "seeds", "partition": 0, "offset": 0}
    assert rejected["why"]
    assert world.urls == [f"{A}/"]


@pytest.mark.parametrize("url", ["ftp://a.example/", "not a url", "", "http://", f"{A}/{'x' * 20_000}", "\x1b[2J"])
async def test_an_unusable_url_ends_in_one_result_with_no_request(url):
    world = await World({}).seed(url, id=7).run(0)
    (result,) = world.finals()
    assert (result["reason"], result["answers_seed"], result["seed_id"], world.requests) == ("invalid_url", True, 7, [])


async def test_a_bare_url_is_a_seed_of_the_default_crawl_in_whatwg_form():
    world = World({})
    world.log.append(Message("seeds", "", b" HTTP://user:pw@A.example:80/a/../b c#top\r\n", 0))
    assert (await world.run()).final(f"{A}/b%20c")["crawl"] == "default"


async def test_meta_comes_back_on_every_result_that_descends_from_the_seed():
    meta = {"row": [1, 2**80], "é": None}
    world = await World({f"{A}/": page("1")}).seed(f"{A}/", meta=meta, id=2**70).run()
    assert [(result["meta"], result["seed_id"]) for result in world.finals()] == [(meta, 2**70)] * 2


@pytest.mark.parametrize("topic", ["fetched", "redirects"])
async def test_a_foreign_record_on_an_agents_topic_is_rejected(topic):
    world = World({})
    world.log.append(Message(topic, "", b"hello", 0))
    await world.seed(f"{A}/").run()
    assert [each["source"]["topic"] for each in world.values("rejected")] == [topic]
    assert world.summary().done == 1
