from crawlpipe.kafka.consume import crawl_table
from crawlpipe.kafka.consume.crawl_table import conditional_message, first_seeds_message
from crawlpipe.model.crawls import Crawl
from tests.support.memory import World


def write(world, message):
    world.log.append(message)
    world.follow(world.crawls, 0)


async def test_a_deleted_crawl_leaves_the_table_and_is_reported_to_those_who_follow(monkeypatch):
    world = World({})
    world.configure("gone", incarnation=1, state="forgotten")
    seen = world.crawls.revision
    world.configure("before")
    write(world, conditional_message("gone", None, seen))
    world.configure("after")
    assert (
        list(world.crawls.crawls)
        == [each.name for each in world.pipeline.known_crawls()]
        == ["default", "before", "after"]
    )
    assert world.crawls.changed_since(seen) == [
        world.named("before"),
        Crawl("gone", revision=seen + 2),
        world.named("after"),
    ]

    monkeypatch.setattr(crawl_table, "DELETED_SECONDS", -1)
    world.configure("after")
    assert [each.name for each in world.crawls.changed_since(seen)] == ["before", "after"]


async def test_a_write_that_has_not_seen_a_deletion_is_ignored():
    world = World({})
    seen = world.crawls.revision
    write(world, conditional_message("default", None, seen))
    write(world, conditional_message("default", Crawl("default", state="paused"), seen))
    assert world.crawls.crawls == {} and world.crawls.to_rewrite == {"default"}


async def test_the_id_of_the_first_seeds_topic_is_no_crawl():
    world = World({})
    write(world, first_seeds_message("abc"))
    assert world.crawls.first_seeds_id == "abc" and [each.name for each in world.crawls.changed_since(0)] == ["default"]
