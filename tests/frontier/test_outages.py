"""Sites that go down, and a worker whose own network does."""

import pytest

from crawlpipe.frontier.outages import MAX_UNANSWERED
from tests.support.memory import START, Answer, World, page

A, B, C, D = (f"http://{name}.example" for name in "abcd")
DOWN = {
    "refused": Answer(fault="connect_error"),
    "closed": Answer(fault="connection_lost"),
    "silent": Answer(fault="timeout", takes=30),
    "no name": Answer(fault="no_such_host"),
    "wrong certificate": Answer(fault="tls_error"),
    "502": Answer(502),
    "503": Answer(503),
    "522": Answer(522),
}
DAY = 86_400


def site(origin, count):
    return {f"{origin}/": page(*map(str, range(count)))} | {f"{origin}/{n}": page() for n in range(count)}


def take_down(world, answer, start, end, which=lambda url: True):
    """Between those seconds after the start, the chosen URLs get that answer."""
    usual = world.answer
    is_down = lambda url: START + start <= world.now < START + end and which(url)  # noqa: E731
    world.answer = lambda url, headers: answer if is_down(url) else usual(url, headers)


def during(world, start, end):
    return [each.url for each in world.requests if START + start <= each.began < START + end]


@pytest.mark.parametrize("attempts", [1, 2, 4])
@pytest.mark.parametrize("connections", [1, 8])
@pytest.mark.parametrize("kind", DOWN)
async def test_ten_minutes_of_outage_lose_no_page_and_get_only_probes(kind, connections, attempts):
    world = World(site(A, 60), f"retry.attempts={attempts}", f"politeness.connections={connections}")
    take_down(world, DOWN[kind], 10, 610)
    await world.seed(f"{A}/").run()
    assert world.summary().totals == {"successful": {"http_200": 61}, "failure": {}, "disregard": {}}
    assert set(during(world, 300, 610)) == {f"{A}/robots.txt"}
    assert len(during(world, 10, 610)) <= 25 + connections
    assert world.requests[-1].ended < START + 610 + 120 + 100


@pytest.mark.parametrize("attempts", [1, 2, 4])
@pytest.mark.parametrize("kind", DOWN)
async def test_an_outage_does_not_cut_a_chain_with_one_page_open(kind, attempts):
    world = World({f"{A}/{n}": page(str(min(n + 1, 9))) for n in range(10)}, f"retry.attempts={attempts}")
    take_down(world, DOWN[kind], 3, 900)
    await world.seed(f"{A}/0").run()
    assert world.summary().totals["successful"] == {"http_200": 10}


@pytest.mark.parametrize("attempts", [1, 4])
async def test_a_gateway_that_still_serves_robots_txt_is_waited_for_too(attempts):
    world = World(site(A, 200), f"retry.attempts={attempts}")
    take_down(world, Answer(502), 10, 1200, lambda url: "robots" not in url)
    await world.seed(f"{A}/").run()
    assert world.summary().totals["successful"] == {"http_200": 201}
    assert len(during(world, 10, 1200)) < 60


async def test_a_list_of_seeds_is_waited_for_and_so_is_a_crawl_that_ignores_robots_txt():
    world = World(site(A, 30), "politeness.robots=false")
    take_down(world, DOWN["refused"], 5, 600)
    for n in range(30):
        world.seed(f"{A}/{n}")
    assert (await world.run()).summary().totals["successful"] == {"http_200": 30}


async def test_an_outage_spends_no_attempt_of_a_page_that_needs_them_all():
    web = site(A, 10) | {f"{A}/{n}": [Answer(500), Answer(500), Answer(500), page()] for n in range(10)}
    world = World(web)
    take_down(world, DOWN["refused"], 1.5, 400)
    assert (await world.seed(f"{A}/").run()).summary().totals["successful"] == {"http_200": 11}


async def test_many_outages_fail_no_page_for_having_waited_often():
    world = World(site(A, 3) | {f"{A}/": page("0", "1", "2")}, "retry.backoff=1")
    take_down(world, Answer(503), 1.5, 1500, lambda url: "robots" not in url)
    await world.seed(f"{A}/").run()
    assert world.summary().totals["successful"] == {"http_200": 4}
    assert world.summary().retries["retry_after_prerequisite"]["origin_down"] > 20


@pytest.mark.parametrize("robots_is_up", [False, True])
@pytest.mark.parametrize("limit", [300, 1800])
async def test_the_queue_fails_only_after_retry_outage_and_at_a_bounded_cost(limit, robots_is_up):
    world = World(site(A, 3000) | site(B, 3), f"retry.outage={limit}", partitions=1)
    take_down(world, DOWN["silent"], 1.5, DAY, lambda url: url.startswith(A) and not (robots_is_up and "robots" in url))
    await world.seed(f"{A}/").seed(f"{B}/").run(limit)
    assert world.summary().totals["failure"] == {}
    await world.run(600)
    assert (world.summary().open, world.summary().totals["failure"]) == (0, {"host_unreachable": 3000})
    assert len(during(world, 2, DAY)) < 60
    assert set(world.gaps("b.example")) == {0.5}


async def test_a_stop_during_an_outage_does_not_use_it_up():
    world = World(site(A, 20), "retry.outage=600")
    take_down(world, DOWN["refused"], 3, DAY + 200)
    await world.seed(f"{A}/").run(100)
    for partition in world.partitions:
        await partition.kill()
    world.clock.move_to(START + DAY)
    for partition in world.partitions:
        partition.restart(keep_store=False)
    assert (await world.run()).summary().totals["successful"] == {"http_200": 21}


async def test_an_origin_that_is_down_holds_up_no_other_origin_of_its_host():
    up = "http://up.a.example"
    world = World(site(A, 50) | site(up, 50), "scope.mode=domain")
    take_down(world, DOWN["refused"], 5, 1000, lambda url: url.startswith(A))
    await world.seed(f"{A}/").seed(f"{up}/").run(100)
    assert {url for url in world.urls if url.startswith(up)} == set(site(up, 50))
    assert (await world.run()).summary().totals["successful"] == {"http_200": 102}


@pytest.mark.parametrize("broken", [DOWN["silent"], DOWN["503"]])
async def test_one_page_that_always_fails_costs_its_attempts_and_no_probe(broken):
    world = await World(site(A, 400) | {f"{A}/3": broken}).seed(f"{A}/").run()
    assert (world.urls.count(f"{A}/3"), len(world.requests)) == (4, 1 + 400 + 4)
    final = world.final(f"{A}/3")
    assert (final["group"], final["attempt"], final["exhausted"]) == ("failure", 4, True)


@pytest.mark.parametrize("attempts", [1, 4])
async def test_a_last_page_that_always_fails_costs_one_probe_and_keeps_its_own_reason(attempts):
    world = await World(site(A, 1) | {f"{A}/0": Answer(503)}, f"retry.attempts={attempts}").seed(f"{A}/").run()
    assert (world.urls.count(f"{A}/0"), len(world.requests)) == (attempts, 3 + attempts)
    final = world.final(f"{A}/0")
    assert (final["reason"], final["status"], final["attempt"], final["exhausted"]) == ("http_503", 503, attempts, True)
    assert world.now < START + 150


async def test_a_run_of_broken_pages_is_passed_and_then_fails_alone():
    world = await World(site(A, 30) | {f"{A}/{n}": Answer(504) for n in range(5, 11)}).seed(f"{A}/").run()
    assert world.summary().totals == {"successful": {"http_200": 25}, "failure": {"http_504": 6}, "disregard": {}}
    assert world.now < START + 900


@pytest.mark.parametrize("broken", [Answer(504), DOWN["silent"]])
@pytest.mark.parametrize(("start", "end"), [(5, 30), (1, 150)])
async def test_a_long_run_of_broken_pages_costs_none_of_those_behind_it(broken, start, end):
    world = await World(site(A, 200) | {f"{A}/{n}": broken for n in range(start, end)}).seed(f"{A}/").run(DAY)
    assert (world.summary().open, world.summary().totals["successful"]) == (0, {"http_200": 201 - (end - start)})


async def test_an_origin_that_was_given_up_starts_afresh_for_later_pages():
    world = World(site(A, 50))
    take_down(world, DOWN["refused"], 3, 3000)
    await (await world.seed(f"{A}/").run()).run(DAY / 2)
    assert world.summary().totals["failure"] == {"host_unreachable": 47}
    world.web[f"{A}/10"] = [Answer(503), page()]
    for n in range(10, 50):
        world.seed(f"{A}/{n}", refetch=True)
    assert (await world.run()).summary().totals["successful"] == {"http_200": 4 + 40}


@pytest.mark.parametrize(("end", "failed"), [(0, 47), (DAY, 47 + 40)])
async def test_pages_that_are_requeued_at_once_get_a_new_wait_and_only_one(end, failed):
    world = World(site(A, 50), "retry.outage=300")
    take_down(world, DOWN["refused"], 3, 400 + end)
    await world.seed(f"{A}/").run(400)
    for n in range(10, 50):
        world.seed(f"{A}/{n}", refetch=True)
    summary = (await world.run(500)).summary()
    assert (summary.open, summary.totals["failure"]) == (0, {"host_unreachable": failed})


async def test_an_outage_with_long_holds_is_given_up_too():
    world = World(site(A, 20))
    take_down(world, Answer(503, headers=(("Retry-After", "900"),)), 3, 9 * DAY)
    assert (await world.seed(f"{A}/").run(DAY)).summary().open == 0


@pytest.mark.parametrize("origins", [[A], [A, B, C]])
@pytest.mark.parametrize("change", [{"state": "cancelled"}, {"incarnation": 1}, {"state": "paused"}])
async def test_there_is_no_probe_while_no_running_crawl_waits_for_it(change, origins):
    world = World({url: answer for origin in origins for url, answer in site(origin, 20).items()}, partitions=1)
    take_down(world, DOWN["refused"], 3, 5000)
    for origin in origins:
        world.seed(f"{origin}/")
    await world.run(60)
    world.configure("default", **change)
    await world.run(7200)
    assert during(world, 61, DAY) == []
    if change == {"state": "paused"}:
        world.configure("default", state="running")
        assert (await world.run()).summary().totals["successful"] == {"http_200": 21 * len(origins)}


async def test_a_host_that_never_answered_is_given_up_at_once():
    world = World({f"{A}/robots.txt": DOWN["refused"]})
    for n in range(100):
        world.seed(f"{A}/{n}")
    await world.run()
    assert (len(world.requests), world.summary().totals["failure"]) == (4, {"connect_error": 100})
    assert world.now < START + 150


async def test_an_origin_that_served_only_another_crawl_is_given_up_after_ten_requests():
    world = World(site(A, 100))
    await world.seed(f"{A}/0", crawl="earlier").run()
    take_down(world, DOWN["refused"], 0, DAY)
    for n in range(100):
        world.seed(f"{A}/{n}")
    await world.run()
    assert (len(world.requests), world.summary().open) == (2 + MAX_UNANSWERED, 0)


async def test_a_users_group_for_a_gateway_error_stands():
    world = World(site(A, 5) | {f"{A}/{n}": Answer(502) for n in range(5)}, "groups.http_502=disregard")
    await world.seed(f"{A}/").run()
    assert (world.summary().totals["disregard"], len(world.urls)) == ({"http_502": 5}, 6)


async def test_the_last_good_robots_txt_applies_while_it_is_unreachable():
    web = site(A, 4) | {f"{A}/robots.txt": [Answer(200, "User-agent: *\nDisallow: /3"), Answer(503)]}
    world = World(web, "politeness.delay=40000", "politeness.max_hold=50000")
    await world.seed(f"{A}/").run(2 * DAY)
    world.configure("default", "politeness.delay=1")
    await world.run()
    assert world.summary().totals == {
        "successful": {"http_200": 4},
        "failure": {},
        "disregard": {"robots_disallowed": 1},
    }
    assert sum("robots" in each.url for each in world.requests) == 1 + 4


async def test_pages_wait_for_robots_txt_without_a_turn_each():
    web = site(A, 500) | {f"{A}/robots.txt": [Answer(500), Answer(500), Answer(404)]}
    world = World(web, "politeness.connections=4", "politeness.delay=0")
    for n in range(500):
        world.seed(f"{A}/{n}")
    await world.run()
    assert world.summary().totals["successful"] == {"http_200": 500}
    assert len(world.values("retry-after-prerequisite")) <= 4


async def test_hosts_that_go_silent_together_are_the_workers_own_network(caplog):
    world = World(site(A, 20) | site(B, 20) | site(C, 20) | site(D, 3), "retry.outage=60", partitions=1)
    take_down(world, DOWN["no name"], 3, 5000)
    await world.seed(f"{A}/").seed(f"{B}/").seed(f"{C}/").run(100)
    await world.seed(f"{D}/").run(4000)
    assert world.summary().totals["failure"] == {}
    assert any(backlog.offline for counts in world.summary().counts for backlog in counts.backlog)
    assert "network seems down: a.example, b.example, c.example" in caplog.text
    assert (await world.run()).summary().totals["successful"] == {"http_200": 67}
    assert "network is back" in caplog.text


async def test_a_worker_that_starts_while_the_network_is_down_waits_too():
    world = World(site(A, 20) | site(B, 20) | site(C, 20), "retry.outage=600", partitions=1)
    take_down(world, DOWN["no name"], 3, 5000)
    await world.seed(f"{A}/").seed(f"{B}/").seed(f"{C}/").run(100)
    await world.partitions[0].kill()
    world.partitions[0].restart(keep_store=False)
    assert (await world.run()).summary().totals["successful"] == {"http_200": 63}


@pytest.mark.parametrize("ending", [Answer(fault="bad_response"), DOWN["silent"]])
async def test_three_pages_that_end_without_an_answer_keep_no_other_host_waiting(ending):
    web = {f"{D}/robots.txt": DOWN["refused"]}
    for origin in (A, B, C):
        web |= site(origin, 1) | {f"{origin}/0": ending}
    world = World(web, "groups.timeout=failure", partitions=1)
    for origin in (A, B, C, D):
        world.seed(f"{origin}/")
    assert (await world.run(1000)).summary().open == 0


async def test_hosts_that_die_one_after_another_are_each_given_up():
    world = World(site(A, 200) | site(B, 200) | site(C, 200), "retry.outage=300", partitions=1)
    for origin, start in ((A, 10), (B, 30), (C, 50)):
        take_down(world, DOWN["refused"], start, DAY, lambda url, origin=origin: url.startswith(origin))
    await world.seed(f"{A}/").seed(f"{B}/").seed(f"{C}/").run(1000)
    assert world.summary().open == 0


async def test_three_hosts_with_one_hanging_page_each_are_no_network_outage():
    web = {}
    for origin in (A, B, C):
        web |= site(origin, 1) | {f"{origin}/0": DOWN["silent"]}
    world = await World(web, partitions=1).seed(f"{A}/").seed(f"{B}/").seed(f"{C}/").run(600)
    assert (world.summary().open, world.summary().totals["failure"]) == (0, {"timeout": 3})
