"""`explain` on URLs that are requested with POST. The crawls run in memory."""

from crawlpipe.history.explain import explainer
from tests.support.memory import World, page
from tests.support.memory_reader import MemoryReader

SEARCH = "http://a.example/search"


async def test_a_post_is_called_one_and_is_found_in_each_crawl(monkeypatch):
    world = World({SEARCH: page()})
    world.seed(SEARCH, crawl="posts", form={"q": "a"})
    world.seed(SEARCH, crawl="gets")
    await world.run()
    monkeypatch.setattr(explainer, "LogReader", lambda *_, **__: MemoryReader(world))
    monkeypatch.setattr(MemoryReader, "partition_of", lambda *_: 0)
    post, get = [await explainer.explain_url(world.pipeline, SEARCH, name) for name in ("posts", "gets")]
    assert (post.summary, post.other_crawls) == ("It is a POST. It ended in successful as http_200.", ["gets"])
    assert (get.summary, get.other_crawls) == ("It ended in successful as http_200.", ["posts"])
