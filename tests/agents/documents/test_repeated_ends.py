"""A new owner of partition 0 repeats the end of a pass, and one that wakes from a pause may send an old one."""

from crawlpipe.agents.fetch.pass_ends import PassEnds
from crawlpipe.model.document_updates import update_message
from tests.support.documents import IndexWorld, article

A = "https://a.example"


async def test_a_repeated_end_changes_nothing_before_the_pages_that_it_sent_for_are_visited():
    web = {f"{A}/": article("Home.", "/a", "/a/copy"), f"{A}/a": article("A."), f"{A}/a/copy": article("A.")}
    await (world := IndexWorld(web).seed(f"{A}/")).finish()
    web[f"{A}/"] = article("Home.", "/a")
    del web[f"{A}/a"], web[f"{A}/a/copy"]
    world.configure("default", incarnation=1)
    await world.seed(f"{A}/").run()
    await world.log.publish([update_message(PassEnds(world.pipeline).owed(world.summary()))] * 2)
    await world.deliver_updates()
    assert await world.finish() == [("removed", f"{A}/a")]
