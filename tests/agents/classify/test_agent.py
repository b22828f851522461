"""Heavy responses and slow processors."""

import asyncio
import gzip
import pickle

import msgspec
import pytest

from crawlpipe import on_response
from crawlpipe.agents import result_batcher
from crawlpipe.agents.classify import agent, weight
from crawlpipe.agents.classify.classifier import Classifier, Draft
from crawlpipe.agents.classify.weight import MAX_LIGHT_BYTES
from crawlpipe.agents.disposition.publish import publish
from crawlpipe.model.responses import PendingRedirect, decode_response
from crawlpipe.model.worker_settings import WorkerSettings
from crawlpipe.processors.chains import Processors
from tests.support.clock import settle
from tests.support.handlers import NoChildren, classify_agent, parser_children
from tests.support.memory import Answer, World, moved, page
from tests.support.topics import MemoryLog

A, B = "http://a.example/", "http://b.example/"
LIMIT = 16 * 2**20
GZIP = ("Content-Encoding", "gzip")


def typed(content_type, body, *headers):
    return Answer(200, body, (("Content-Type", content_type), *headers))


async def fetched(web, *settings):
    """A world in which each URL's response awaits classify, in this order."""
    world = World(web, "politeness.robots=false", *settings, partitions=1, limit=LIMIT)
    del world.agents["fetched"]
    for url in web:
        world.seed(url)
    return await world.run(10)


async def classify(world, parsers=None, processors=()):
    await classify_agent(world.log, world.crawls, processors, parsers)(world.log.topics["fetched"][0])


def reasons(world):
    return [result["reason"] for url in world.web for result in world.tries(url)]


def verdicts(world):
    """The hosts whose verdicts are written, in order."""
    return [each.key.decode() for each in world.log.topics["orders"][0] if b'"type":"verdict"' in each.value]


@pytest.fixture
def parsed_here(monkeypatch):
    """The URLs that this process has parsed."""
    urls, original = [], Draft.parse

    def parse(draft):
        urls.append(draft.response.order.url)
        return original(draft)

    monkeypatch.setattr(Draft, "parse", parse)
    return urls


HARD = {
    "sitemap": lambda: typed("application/gzip", gzip.compress(b"<urlset>" + b"<url/>" * 8_000_000, 6)),
    "svg": lambda: typed("text/html", b"<svg>" + b"<g>" * 1_700_000),
    "gzipped svg": lambda: typed("text/html", gzip.compress(b"<svg>" + b"<g>" * 1_700_000), GZIP),
    "css": lambda: typed("text/css", b"a{b:url(x)}" * 470_000),
}


@pytest.mark.parametrize("kind", HARD)
async def test_a_hard_response_is_parsed_off_the_event_loop_after_later_ones_and_ends_in_time(kind, parsed_here):
    world = await fetched({A: HARD[kind](), B: page()})
    async with parser_children(timeout=0.01) as parsers:
        await classify(world, parsers)
    assert (reasons(world), parsed_here) == (["too_complex", "http_200"], [B])
    assert (verdicts(world), world.tries(A)[0]["group"]) == (["b.example", "a.example"], "failure")


def written(log):
    """A pending redirect is decoded, since its JSON may leave a default value out or spell it out."""
    records = {topic: partitions[0] for topic, partitions in log.topics.items()}
    pending = [msgspec.json.decode(each.value, type=PendingRedirect) for each in records.get("redirects", ())]
    return records | {"redirects": pending}


def article(links):
    head = '<meta charset="latin-1"><title>Café</title><link rel=canonical href=/c><meta name=robots content=noindex>'
    anchors = "".join(f'<a href="/é{n}" rel=next>é{n}</a><img src="//b.example/{n % 9}.png">' for n in range(links))
    return (head + anchors + "<p>Some words." * 40_000).encode("latin-1")


@pytest.mark.parametrize(
    "answer",
    [
        lambda: typed("text/html", article(10)),
        lambda: typed("text/html", gzip.compress(article(agent.MAX_LIGHT_LINKS + 1)), GZIP),
        lambda: typed("text/html", article(10), ("Refresh", "0; url=/next")),
        lambda: typed("text/css", b"a{background:url(a.png)}" + b"p{color:red}" * 50_000),
        lambda: typed("text/xml", "<urlset>" + "".join(f"<url><loc>{A}{n}</loc></url>" for n in range(20_000))),
    ],
    ids=["page", "many links", "refresh", "css", "sitemap"],
)
async def test_a_child_gives_the_same_messages_as_this_process_would(answer, parsed_here):
    @on_response
    def count(page):
        page.data["size"] = len(page.text), len(page.links)
        page.add_link("/added")

    world = await fetched({A: answer()}, "scope.assets=true", "output.link_text=true")
    (record,), here, there = world.log.topics["fetched"][0], MemoryLog(1, LIMIT), MemoryLog(1, LIMIT)
    async with parser_children() as parsers:
        await classify_agent(there, world.crawls, [count], parsers)([record])
    assert parsed_here == []
    classifier = Classifier(Processors(on_response=[count]), LIMIT)
    _, outgoing = await classifier(*decode_response(record.value), record.place, world.named("default").settings)
    await publish(here, [outgoing])
    assert written(there) == written(here)
    assert "failure" not in written(here)


@pytest.mark.parametrize("limit", [LIMIT, 300_000], ids=["whole", "cut to fit"])
@pytest.mark.parametrize("settings", [[], ["output.body=false"], ["output.documents=true"], ["scope.skip_nofollow=on"]])
async def test_without_processors_a_child_drops_the_body_and_the_messages_are_the_same(settings, limit):
    class Pickling(NoChildren):
        async def call(self, work, spent=0.0):
            answers.append(pickle.loads(pickle.dumps(work())))
            return answers[-1]

        call_for_text = call

    markup = b'<a rel=nofollow href=/no>"\\\x01</a><!--' + b"\xe9 " * MAX_LIGHT_BYTES + b"-->" + article(10)[:1000]
    answers, world = [], await fetched({A: typed("text/html; charset=latin-1", markup)}, *settings)
    (record,), here, there = world.log.topics["fetched"][0], MemoryLog(1, limit), MemoryLog(1, limit)
    await classify_agent(there, world.crawls, (), Pickling())([record])
    assert [each.context.body for each in answers] == [b""]
    classifier = Classifier(Processors(), limit)
    _, outgoing = await classifier(*decode_response(record.value), record.place, world.named("default").settings)
    await publish(here, [outgoing])
    assert written(there) == written(here)
    assert len(written(here)["successful"]) == 1


async def test_a_host_whose_page_was_slow_to_parse_has_smaller_ones_parsed_in_a_child(monkeypatch, parsed_here):
    monkeypatch.setattr(weight, "SLOW_SECONDS", -1)
    medium = page(head=" " * (MAX_LIGHT_BYTES // 2))
    world = await fetched({A: medium, f"{A}2": medium, B: medium}, "politeness.connections=2")
    async with parser_children() as parsers:
        await classify(world, parsers)
    assert (reasons(world), sorted(parsed_here)) == (["http_200"] * 3, [A, B])


async def test_an_error_in_weighing_a_response_does_not_end_the_worker(monkeypatch):
    monkeypatch.setattr(weight, "decode_body", lambda *_: 1 / 0)
    await classify(world := await fetched({A: page()}))
    assert reasons(world) == ["http_200"]


@pytest.mark.parametrize("size", [400_000, 5_000_000])
async def test_the_bodies_that_are_held_at_once_fit_the_budget_however_well_they_compress(size):
    held, peaks = [], []

    @on_response
    async def hold(page):
        held.append(len(page.body))
        peaks.append(sum(held))
        await asyncio.sleep(0.2 if size < MAX_LIGHT_BYTES else 0.02)
        held.pop()

    answer = typed("image/png", gzip.compress(b"\x89PNG\r\n\x1a\n" + bytes(size)), GZIP)
    world = await fetched({f"http://h{n}.example/": answer for n in range(100)}, "output.body=false")
    await classify(world, processors=[hold])
    assert reasons(world) == ["http_200"] * 100
    assert 2 * size <= max(peaks) <= WorkerSettings().network.max_bytes_in_flight * agent.BODIES_PART


@pytest.mark.parametrize("topic", ["fetched", "redirects"])
async def test_a_slow_async_processor_holds_up_no_other_hosts_verdict(topic):
    async def slow(subject):
        while subject.url == A and not verdicts(world):
            await asyncio.sleep(0.01)

    answer = page() if topic == "fetched" else moved(302, "/to")
    world = await fetched({A: answer, B: answer})
    world.processors = Processors(on_response=[slow]) if topic == "fetched" else Processors(on_redirect=[slow])
    world.agents = world.new_agents()
    async with asyncio.timeout(30):
        await world.handle("fetched")
        await world.handle("redirects")
    assert verdicts(world) == ["b.example", "a.example"]


async def test_a_record_is_finished_only_when_its_result_and_then_its_verdict_are_acknowledged():
    class Unacknowledged(MemoryLog):
        async def publish(self, messages):
            places = await super().publish(messages)
            await acks.get()
            return places

    world, acks = await fetched({A: page()}), asyncio.Queue()
    world.log, records = Unacknowledged(1, LIMIT), world.log.topics["fetched"][0]
    handling = asyncio.create_task(classify_agent(world.log, world.crawls, [])(records))
    for written in ([], ["a.example"]):
        await settle()
        assert (reasons(world), verdicts(world), handling.done()) == (["http_200"], written, False)
        acks.put_nowait(None)
    await handling


async def test_results_from_busy_children_are_written_together(monkeypatch):
    monkeypatch.setattr(result_batcher, "MAX_PATIENT_SECONDS", 1.0)

    class Busy(NoChildren):
        has_backlog = True

        async def call(self, work, spent=0.0):
            calls.append(work)
            await asyncio.sleep(0.015 * len(calls))
            return work()

    class Counting(MemoryLog):
        async def publish(self, messages):
            sizes.append(len(messages))
            return await super().publish(messages)

    calls, sizes, heavy = [], [], page(head=" " * MAX_LIGHT_BYTES)
    world = await fetched({f"http://h{n}.example/": heavy for n in range(4)})
    await classify_agent(Counting(1, LIMIT), world.crawls, (), Busy())(world.log.topics["fetched"][0])
    assert sizes == [4, 4]
