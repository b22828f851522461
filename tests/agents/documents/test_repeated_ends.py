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


async def test_an_end_is_sent_again_if_an_older_one_has_replaced_its_answer_unseen():
    world = await IndexWorld({f"{A}/": article("Home.")}).seed(f"{A}/").run()
    ends = PassEnds(world.pipeline)
    await ends.send([old := ends.owed(world.summary())])
    await world.finish()
    await world.begin_pass()
    await world.run()
    await ends.send([new := ends.owed(world.summary())])
    assert ends.is_awaited(world.summary())
    await world.log.publish([update_message(old)])
    await world.deliver_updates()
    assert not ends.is_awaited(world.summary())
    await ends.send([new])
    assert ends.is_awaited(world.summary())
    await world.deliver_updates()
    assert ends.owed(world.summary()) is None
