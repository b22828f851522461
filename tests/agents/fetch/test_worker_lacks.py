"""Crawls whose output needs libraries, topics or ACLs that a worker lacks."""

import asyncio

import pytest
from msgspec.structs import replace

from crawlpipe.agents.fetch import worker_lacks
from crawlpipe.kafka import pipeline
from crawlpipe.kafka.admin.feature_topics import FeatureUnavailable
from crawlpipe.monitoring.crawl_status import crawl_status
from crawlpipe.runtime.control.update_crawl import store_settings, update_crawl, with_changes
from tests.support.handlers import classify_agent
from tests.support.memory import World, page

A, B = "http://a.example", "http://b.example"
WEB = {f"{A}/": page(), f"{B}/": page()}
DAY = 86_400
ON = {"output": {"documents": True}}


def waiting_for(world, name="default"):
    return crawl_status(world.pipeline, world.named(name), world.now).waiting_for


@pytest.fixture
def refusals(monkeypatch):
    """While it holds a cause, the cluster refuses every feature."""
    causes = ["No topic."]

    async def provide(cluster, layout, feature):
        if causes:
            raise FeatureUnavailable(feature, causes[0])

    monkeypatch.setattr(pipeline, "provide_feature", provide)
    monkeypatch.setattr(worker_lacks, "RETRY_SECONDS", 0.01)
    return causes


def new_world(*settings):
    world = World(WEB, *settings)
    world.pipeline.required.clear()
    return world


async def test_a_crawl_whose_feature_is_refused_makes_no_request_until_it_is_granted(refusals):
    async def until(condition):
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.01)
                world.step_clock(0)
                await world.run(10)

    world = await new_world("output.documents=true").seed(f"{A}/").seed(f"{B}/", crawl="other").run(DAY)
    assert [each.url for each in world.requests] == [f"{B}/robots.txt", f"{B}/"]
    assert (waiting_for(world), waiting_for(world, "other")) == (
        "the topics and ACLs of output.documents. No topic",
        None,
    )
    refusals[0] = "No ACL."
    await until(lambda: waiting_for(world).endswith("No ACL"))
    assert world.urls == [f"{B}/"]
    refusals.clear()
    await until(lambda: world.summary().done)
    assert (world.urls, waiting_for(world)) == ([f"{B}/", f"{A}/"], None)


async def test_a_refused_feature_cannot_be_turned_on_but_its_crawl_can_be_steered(refusals):
    world = new_world("output.documents=true")
    with pytest.raises(FeatureUnavailable, match=r"^output\.documents cannot be used on this cluster\. No topic\.$"):
        await store_settings(world.pipeline, ["default", "new"], ON)
    assert list(world.crawls.crawls) == ["default"]
    await update_crawl(world.pipeline, "default", lambda crawl: with_changes(crawl, {}, "paused"))
    assert (world.named("default").state, world.pipeline.uses("documents")) == ("paused", True)
    await store_settings(world.pipeline, ["default"], {"output": {"documents": False}})
    assert not world.pipeline.uses("documents")
    world.pipeline.progress.documents["default"] = object()
    assert world.pipeline.uses("documents")


async def test_a_template_whose_feature_is_refused_rejects_only_its_own_seeds(refusals):
    world = new_world("output.documents=true")
    world.configure("plain", "scope.max_depth=0")
    await world.seed(f"{A}/", crawl="a", template="default").seed(f"{B}/", crawl="b", template="plain").run()
    (rejected,) = world.values("rejected")
    assert rejected["why"].endswith("from a template. output.documents cannot be used on this cluster. No topic.")
    assert (world.urls, "a" in world.crawls.crawls) == ([f"{B}/"], False)


@pytest.mark.parametrize("classifies", [True, False])
async def test_only_a_worker_that_classifies_waits_for_the_text_libraries(monkeypatch, classifies):
    monkeypatch.setattr(worker_lacks, "missing_libraries", lambda: ["one", "two"])
    world = World(WEB, "output.main_text=text")
    for each in world.partitions:
        each.loop._resources.lacks.classifies = classifies
    await world.seed(f"{A}/").seed(f"{B}/", crawl="other").run(DAY)
    why = "workers that have one, two, which main text needs: install crawlpipe[text] there"
    assert (f"{A}/" in world.urls, waiting_for(world)) == ((False, why) if classifies else (True, None))
    world.configure("default", "output.main_text=none")
    assert (sorted((await world.run()).urls), waiting_for(world)) == ([f"{A}/", f"{B}/"], None)


async def test_a_classify_worker_that_lacks_the_text_libraries_holds_the_crawl():
    world = World({}, "output.main_text=text")
    world.configure("lacking", "use=absent")
    world.agents["fetched"] = classify_agent(world.log, SettingsOf(world, "lacking"), world.processors.on_response)
    for number in range(50):
        world.seed(f"{A}/{number}")
    assert (await world.run(29)).urls == [f"{A}/0"]
    assert waiting_for(world).startswith("classify workers that have crawlpipe[text] installed; the next try is in ")


class SettingsOf:
    """Gives classify another crawl's settings, for which it answers `processor_missing`."""

    def __init__(self, world, name):
        self._world, self._settings = world, world.named(name).settings

    def named(self, name):
        return replace(self._world.named(name), settings=self._settings)

    async def get(self, name, revision=0):
        return self.named(name)
