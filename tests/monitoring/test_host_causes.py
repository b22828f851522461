"""The real agents meet each cause in memory. `test_troubles` has them on real sockets and Kafka, and on the page."""

import re
import socket

import pytest

from crawlpipe import Outcome, before_fetch, on_response
from crawlpipe.cli.status_text import progress_line, status_lines
from crawlpipe.kafka.cluster import worker_name
from crawlpipe.model.frontier_messages import HostCommand
from crawlpipe.model.partition_time import UNTIL_CLEARED
from crawlpipe.monitoring.agent_status import GroupsSnapshot, StageOffsets
from crawlpipe.monitoring.crawl_status import crawl_status
from crawlpipe.topology import CORE_STAGES
from tests.support.members import LOGIN, Members
from tests.support.memory import Answer, World, moved, page

A, B = "http://a.example", "http://b.example"
STAGES = [stage.name for stage in CORE_STAGES]


def site(origin=A, pages=60, answer=None):
    return {f"{origin}/": page(*range(pages))} | {f"{origin}/{n}": answer or page() for n in range(pages)}


def agents(without=(), **behind):
    """One worker runs the other stages, on both partitions."""
    offsets = {name: StageOffsets({}, {0: behind.get(name, 0), 1: 0}, behind.get(name, 0)) for name in STAGES}
    return GroupsSnapshot({"box-1": {name: [0, 1] for name in STAGES if name not in without}}, offsets).agents


def status(world, name="default", seen=None):
    return crawl_status(world.pipeline, world.named(name), world.now, seen or agents())


def named(world, name="default", seen=None):
    """The first host's cause, having checked that `status` and the progress line both give it."""
    host = (now := status(world, name, seen)).hosts[0]
    assert host.why in progress_line(now) and any(host.why in line for line in status_lines(now))
    return host.cause, host.why


async def run_without_verdicts(world, seconds, *, writes=True):
    """Moves the clock on while no response is judged."""
    end = world.now + seconds
    while world.now < end:
        await world.settle()
        for partition in world.partitions if writes else ():
            partition.write_responses()
        world.clock.move_to(min(end, world.clock.next_timer))
    await world.settle()


async def test_a_slow_server_ranks_first_and_the_time_left_comes_true():
    slow = site(A, 60, Answer(takes=8))
    world = await World(slow | site(B, 400), partitions=1).seed(f"{A}/").seed(f"{B}/").run(30)
    assert named(world) == ("server", "the server to answer, on 1 connection")
    first, second = status(world).hosts
    assert (first.host, second.host, second.why) == ("a.example", "b.example", "the crawl's delay of 0.5 s")
    assert first.response_seconds == pytest.approx(8, rel=0.3) and first.open < second.open
    estimates = [((await world.run(3)).now, status(world).seconds_left) for _ in range(40)][20:]
    end = max(each.ended for each in (await world.run()).requests)
    assert all(at + left == pytest.approx(end, abs=20) for at, left in estimates)
    assert "8 s a response" in progress_line(status(await World(slow).seed(f"{A}/").run(200)))


async def test_a_slow_host_is_listed_among_many_with_longer_queues():
    web = site(A, 5, Answer(takes=25)) | {
        url: a for n in range(8) for url, a in site(f"http://{n}.example", 100).items()
    }
    world = World(web, partitions=1)
    for url in [url for url in web if url.endswith("/")]:
        world.seed(url)
    assert status(await world.run(40)).hosts[0].host == "a.example"


async def test_a_server_that_suddenly_hangs_is_named_before_the_timeout_and_then_the_timeout():
    world = await World(site() | {f"{A}/{n}": Answer(fault="timeout", takes=30) for n in (9, 10)}).seed(f"{A}/").run(17)
    assert named(world) == ("server", "the server, whose answer has taken 10 s so far")
    assert status(world).hosts[0].response_seconds == pytest.approx(10, abs=1) and status(world).seconds_left > 40
    assert named(await world.run(22))[0] == "timeout" and status(world).hosts[0].response_seconds is None


REDIRECTING = {f"{A}/{n}": moved(301, f"/{n}/") for n in range(60)} | {f"{A}/{n}/": page() for n in range(60)}


@pytest.mark.parametrize(
    ("more", "setting"),
    [
        ({}, "scope.max_pages=30"),
        ({}, "scope.max_pages_per_host=30"),
        (site(B), "scope.max_pages=60"),
        (REDIRECTING, "redirect.mode=internal"),
    ],
    ids=["budget", "host's budget", "shared budget", "hops"],
)
async def test_the_time_left_allows_for_budgets_and_for_hops_within_a_turn(more, setting):
    world = World(site() | more, setting, "politeness.delay=1").seed(f"{A}/").seed(f"{B}/")
    left, now = status(await world.run(20)).seconds_left, world.now
    assert left == pytest.approx(max(each.ended for each in (await world.run()).requests) - now, rel=0.2)


async def test_a_budget_gives_no_time_left_to_a_crawl_that_has_stalled():
    world = await World(site() | site(B), "scope.max_pages=60").seed(f"{A}/").seed(f"{B}/").run(5)
    await run_without_verdicts(world, 6)
    assert named(world)[0] == "pipeline" and status(world).seconds_left is None


async def test_a_short_timeout_is_not_the_cause_under_a_long_delay():
    world = World(site() | {f"{A}/0": Answer(fault="timeout", takes=1)}, "politeness.delay=30").seed(f"{A}/")
    assert named(await world.run(100))[0] == "delay" and world.urls[-1] == f"{A}/0"


async def test_an_outage_has_no_time_left():
    world = await World(site()).seed(f"{A}/").run(5)
    world.web = dict.fromkeys([*world.web, f"{A}/robots.txt"], Answer(fault="connect_error"))
    cause, why = named(await world.run(200))
    assert (cause, why) == ("outage", "the server, which has been down for 3 min (last try: connect_error)")
    assert status(world).seconds_left is None


async def test_a_site_that_is_down_from_the_start_says_how_its_robots_txt_failed():
    world = await World({f"{A}/robots.txt": Answer(503)}).seed(f"{A}/").run(10)
    assert named(world) == ("prerequisite", "its robots.txt (last try: http_503)")


@on_response
def captcha(page):
    return Outcome("captcha", hold_host=600) if page.status == 403 else None


@pytest.mark.parametrize(
    ("answer", "cause", "why"),
    [
        (
            Answer(503, headers=(("Retry-After", "600"),)),
            "retry_after",
            "the server's Retry-After, which ends in 10 min",
        ),
        (Answer(429), "hold", "a hold after the server's 429, which ends in"),
        (Answer(403), "hold", "a processor's hold that ends in 10 min"),
    ],
)
async def test_a_hold_says_who_asked_for_it_also_after_a_restart(answer, cause, why):
    world = await World(site(A, 60, answer), processors=[captcha]).seed(f"{A}/").run(4)
    for partition in world.partitions:
        await partition.kill()
        partition.restart(keep_store=False)
    found = named(await world.run(3))
    assert found[0] == cause and found[1].startswith(why)
    assert status(world).seconds_left > world.partitions[0].frontier.host("a.example").held_until - world.now


@pytest.mark.parametrize(
    ("command", "why", "left"),
    [
        ({"delay": 3.0}, "an operator's delay of 3 s", pytest.approx(3.1 * 52, rel=0.1)),
        ({"hold_until": UNTIL_CLEARED}, "an operator's hold, until it is cleared", None),
    ],
)
async def test_an_operator_is_named(command, why, left):
    world = await World(site()).seed(f"{A}/").run(5)
    world.tell(HostCommand("a.example", **command))
    assert named(await world.run(5)) == ("operator", why) and status(world).seconds_left == left


@pytest.mark.parametrize(
    ("answer", "why"),
    [(Answer(503), "a login (last try: http_503)"), (Answer(takes=25), "a login, whose answer has taken 9 s so far")],
)
async def test_a_login_is_named(answer, why):
    members = Members()
    members.web[LOGIN] = answer
    assert named(await members.world().run(10)) == ("login", why)


async def test_another_crawls_delay_is_not_given_as_this_ones():
    world = World(site())
    world.configure("archive", "politeness.delay=5")
    await world.seed(f"{A}/").seed(f"{A}/", crawl="archive").run(40)
    assert named(world) == ("other_crawl", "another crawl, archive, whose delay of 5 s applies")
    assert named(world, "archive")[1] == "another crawl, default, with which it takes turns at a delay of 5 s"
    expected = world.now + status(world).seconds_left
    assert max(each.ended for each in (await world.run()).requests) == pytest.approx(expected, abs=20)


@pytest.mark.parametrize(("delay", "words"), [(3, "whose delay of 3 s applies"), (0.5, "takes turns at a delay")])
async def test_a_short_crawl_on_the_same_host_is_named_and_slows_this_one_only_until_it_ends(delay, words):
    world = World(site(A, 100) | {f"{A}/few": page(*range(12))})
    world.configure("short", f"politeness.delay={delay}")
    await world.seed(f"{A}/").seed(f"{A}/few", crawl="short").run(8 * delay + 3)
    (cause, why), left, now = named(world), status(world).seconds_left, world.now
    assert cause == "other_crawl" and words in why
    assert left == pytest.approx(max(each.ended for each in (await world.run()).requests) - now, rel=0.1)


async def test_a_missing_verdict_is_blamed_on_the_stage_that_is_behind():
    world = await World(site()).seed(f"{A}/").run(5)
    await run_without_verdicts(world, 12)
    assert named(world)[1].startswith("the pipeline's classify agent, which has owed a verdict for 1")
    assert named(world, seen=agents(redirect=3))[1].endswith("and is 3 records behind")
    assert status(world, seen=agents(redirect=3)).hosts[0].agent == "redirect"
    assert "the stage `classify`" in progress_line(status(world, seen=agents(["classify"], classify=1)))
    assert status(world).seconds_left is None and named(await world.run(10))[0] == "delay"


async def test_verdicts_that_wait_in_orders_are_blamed_on_fetch_and_not_on_classify():
    world = await World(site(), partitions=1).seed(f"{A}/").run(5)
    for _ in range(4):
        await run_without_verdicts(world, 1)
        await world.handle("fetched")
        await run_without_verdicts(world, 4)
        await world.partitions[0].deliver_orders()
    await run_without_verdicts(world, 1.1)
    assert re.fullmatch(r"the pipeline's fetch agent, which is [\d.]+ s behind on `orders`", named(world)[1])


async def test_a_stalled_producer_is_blamed_on_fetch_and_kafka():
    world = await World(site(), partitions=1).seed(f"{A}/").run(5)
    world.partitions[0].responses.stalled_seconds = 20
    await run_without_verdicts(world, 6, writes=False)
    cause, why = named(world)
    assert cause == "pipeline" and why.startswith("the pipeline's fetch agent, whose responses Kafka has not taken")


async def test_a_worker_that_goes_silent_is_noticed_but_not_one_that_waits_out_a_long_delay(monkeypatch):
    world = await World(site(), "politeness.delay=60", partitions=1).seed(f"{A}/").run(130)
    assert {named(await world.run(7))[0] for _ in range(20)} == {"delay"}
    await world.partitions[0].kill()
    world.clock.move_to(world.now + 70)
    assert f"the pipeline's fetch agent, whose worker {worker_name()} has been silent for" in named(world)[1]
    assert status(world, seen=agents(STAGES)).waiting_for.startswith(f"the worker {worker_name()}, which hangs")
    monkeypatch.setattr(socket, "gethostname", lambda: "another-machine")
    assert named(world)[1].startswith("the pipeline's fetch agent, silent for")
    assert status(world, seen=agents(STAGES)).waiting_for == "a worker, and none is running"


async def test_a_slow_processor_is_not_taken_for_a_slow_server():
    @before_fetch
    async def dawdle(visit):
        await world.clock.sleep(3)

    world = World(site(), processors=[dawdle]).seed(f"{A}/")
    assert named(await world.run(40)) == ("pipeline", "the pipeline's fetch agent, which takes 3 s over each request")


async def test_a_worker_with_no_room_names_its_limit():
    world = World({f"http://{n}.example/": Answer(takes=20) for n in range(400)}, partitions=1)
    for url in world.web:
        world.seed(url)
    assert "as many requests open as network.max_requests" in named(await world.run(12))[1]


async def test_a_host_that_has_not_changed_for_long_is_listed_once_there_is_room():
    world = World({}, partitions=1)
    for n in range(7):
        world.tell(HostCommand(f"{n}.example", hold_until=UNTIL_CLEARED))
        world.seed(f"http://{n}.example/")
    listed = {host.host for host in status(await world.run(60)).hosts}
    for host in listed:
        world.tell(HostCommand(host, clear=True))
    assert len(listed) == 5 and len({host.host for host in status(await world.run(60)).hosts} - listed) == 2
