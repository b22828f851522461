"""Crawls that begin from a seed's `template`."""

import json

import pytest

from crawlpipe.kafka.errors import AclDenied
from crawlpipe.model.crawls import ForgottenSeeds
from crawlpipe.model.errors import UsageError
from crawlpipe.model.seeds import Seed
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.runtime.control.submit import SeedSpool
from crawlpipe.runtime.control.update_crawl import store_settings
from tests.support.memory import World, page

A, B = "http://a.example", "http://b.example"
WEB = {f"{A}/": page("1"), f"{B}/": page("1")}


def with_templates(**fields):
    world = World(WEB)
    world.configure("shallow", "scope.max_depth=0", **fields)
    world.configure("slow", "politeness.delay=9")
    return world


def before_next_write_to_crawls(world, act):
    async def publish(messages):
        if any(each.topic == "crawls" for each in messages):
            del world.log.publish
            act()
        return [world.log.append(each) for each in messages]

    world.log.publish = publish


def causes(world):
    return [each["why"] for each in world.values("rejected")]


@pytest.mark.parametrize("state", ["running", "paused", "cancelled"])
async def test_a_new_crawl_gets_the_templates_settings_and_nothing_else(state):
    world = with_templates(state=state, incarnation=3, replay_of=("old 0", "fetched"))
    await world.seed(f"{A}/", crawl="new", template="shallow").run()
    new = world.named("new")
    assert (world.urls, new.state, new.incarnation, new.replay_of) == ([f"{A}/"], "running", 0, None)
    orders = [json.loads(each.value) for records in world.log.topics["orders"].values() for each in records[:1]]
    assert [each["revision"] for each in orders] == [new.revision]


async def test_the_first_template_holds_for_the_whole_batch_and_when_it_is_read_again():
    world = with_templates().seed(f"{B}/", crawl="new")
    await world.seed(f"{A}/", crawl="new", template="shallow").seed(f"{A}/", crawl="new", template="slow").run()
    stored = world.named("new")
    world.configure("shallow", "scope.max_depth=5")
    world.log.commit("seeds", 0)
    await world.run()
    assert (sorted(world.urls), world.named("new")) == ([f"{A}/", f"{B}/"], stored)


@pytest.mark.parametrize("template", ["shallow", "unknown"])
@pytest.mark.parametrize(
    "begin", [lambda world: world.configure("old"), lambda world: world.seed(f"{B}/", crawl="old")]
)
async def test_a_crawl_that_has_settings_or_pages_ignores_the_template(begin, template):
    begin(world := with_templates())
    await (await world.run()).seed(f"{A}/", crawl="old", template=template).run()
    assert (world.named("old").settings, world.urls[-2:], causes(world)) == (CrawlSettings(), [f"{A}/", f"{A}/1"], [])


async def test_a_crawl_that_another_writer_stores_meanwhile_keeps_those_settings():
    world = with_templates()
    before_next_write_to_crawls(world, lambda: world.configure("new", "politeness.delay=9"))
    await world.seed(f"{A}/", crawl="new", template="shallow").run()
    assert (world.named("new").settings, world.urls) == (world.named("slow").settings, [f"{A}/", f"{A}/1"])
    assert json.loads(world.log.compacted("crawls", 0)["new"])["settings"]["politeness"] == {"delay": 9}


def forget(world, name, seeds):
    world.configure(name, state="forgotten", incarnation=1, forgotten_seeds=ForgottenSeeds(ends=(seeds,)))


async def test_a_forgotten_crawl_begins_from_the_template_of_a_seed_that_was_sent_since():
    world = with_templates().seed(f"{B}/", crawl="again", template="slow")
    forget(world, "again", seeds=1)
    await world.seed(f"{A}/", crawl="again", template="shallow").run()
    again = world.named("again")
    assert (world.urls, again.state, again.incarnation, again.forgotten_seeds.ends) == ([f"{A}/"], "running", 1, (1,))


async def test_a_crawl_that_is_forgotten_meanwhile_stays_so():
    world = with_templates()
    before_next_write_to_crawls(world, lambda: forget(world, "new", seeds=1))
    await world.seed(f"{A}/", crawl="new", template="shallow").run()
    assert (world.named("new").state, world.requests, causes(world)) == ("forgotten", [], [])


async def test_a_crawl_that_begins_in_the_same_batch_can_be_a_template():
    world = with_templates().seed(f"{A}/", crawl="first", template="shallow")
    assert sorted((await world.seed(f"{B}/", crawl="second", template="first").run()).urls) == [f"{A}/", f"{B}/"]


@pytest.mark.parametrize("template", ["unknown", "gone", "new"])
async def test_a_seed_whose_template_is_no_crawl_is_rejected_and_the_next_is_served(template):
    forget(world := with_templates(), "gone", seeds=0)
    await world.seed(f"{A}/", crawl="new", template=template).seed(f"{B}/", crawl="next", template="shallow").run()
    assert causes(world) == [f"its crawl new is new, and its template {template} is no crawl"]
    assert (world.urls, "new" in world.crawls.crawls) == ([f"{B}/"], False)


async def test_a_worker_that_may_not_write_crawls_rejects_only_the_seeds_that_need_it():
    def deny():
        raise AclDenied("Write", "topic", "crawl.crawls")

    before_next_write_to_crawls(world := with_templates(), deny)
    await world.seed(f"{A}/", crawl="new", template="slow").seed(f"{B}/", crawl="shallow", template="slow").run()
    assert ["denies this user Write on the topic crawl.crawls" in each for each in causes(world)] == [True]
    assert world.urls == [f"{B}/"]


async def test_a_commands_own_settings_apply_on_top_of_a_new_crawls_template():
    world, changes = with_templates(), {"retry": {"attempts": 7}}
    seeds = [Seed(A, "new"), Seed(A, "new", template="slow"), Seed(A, "shallow", template="slow")]
    with SeedSpool([*seeds, Seed(A, "new", template="shallow")]) as spool:
        crawls = await store_settings(world.pipeline, spool.crawls, changes, spool.templates())
    found = [
        (each.settings.politeness.delay, each.settings.scope.max_depth, each.settings.retry.attempts) for each in crawls
    ]
    assert found == [(9, 20, 7), (0.5, 0, 7)]


async def test_a_command_stores_no_crawl_if_a_template_is_unknown():
    world = with_templates()
    with pytest.raises(UsageError, match=r"crawl second cannot begin .* no crawl named shalow; there is shallow"):
        await store_settings(world.pipeline, ["first", "second"], {}, {"first": "slow", "second": "shalow"})
    assert len(world.log.topics["crawls"][0]) == 3
