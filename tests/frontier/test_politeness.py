import pytest

from crawlpipe.model.frontier_messages import HostCommand
from tests.support.memory import START, Answer, World, page

A, B = "http://a.example", "http://b.example"
THREE = {f"{A}/": page("1", "2")}


def robots(text):
    return {f"{A}/robots.txt": Answer(200, f"User-agent: *\n{text}")}


async def test_the_delay_runs_from_the_end_of_a_request_and_a_new_owner_waits_it_too():
    world = await World(THREE, "politeness.delay=2").seed(f"{A}/").run()
    assert world.gaps("a.example") == [2, 2, 2]
    assert world.requests[0].began == START + 2


async def test_subdomains_and_ports_share_one_delay():
    world = World({}).seed("http://x.a.example/").seed("http://y.a.example:8080/")
    assert (await world.run()).gaps("a.example") == [0.5] * 3


async def test_hosts_do_not_wait_for_each_other():
    web = {f"{A}/robots.txt": Answer(404, takes=25)}
    world = await World(web, partitions=1).seed(f"{A}/").seed(f"{B}/").run(5)
    assert world.urls == [f"{B}/"]


async def test_with_several_connections_starts_and_ends_both_count():
    web = {f"{A}/": page(*"12345678")} | {f"{A}/{n}": Answer(takes=3.2) for n in range(1, 9)}
    world = await World(web, "politeness.connections=3").seed(f"{A}/").run()
    open_at_once = [sum(other.began <= each.began < other.ended for other in world.requests) for each in world.requests]
    assert max(open_at_once) == 3
    for each in world.requests:
        moments = [at for other in world.requests if other is not each for at in (other.began, other.ended)]
        assert not [at for at in moments if 0 <= each.began - at < 0.499]


@pytest.mark.parametrize(
    ("settings", "text", "operator", "gap"),
    [
        (("politeness.delay=1",), "Crawl-delay: 3", None, 3),
        (("politeness.delay=5",), "Crawl-delay: 3", None, 5),
        (("politeness.delay=1",), "Crawl-delay: 3", 7, 7),
        (("hosts[a.example].delay=4",), "", None, 4),
    ],
)
async def test_the_largest_delay_wins(settings, text, operator, gap):
    world = World(THREE | robots(text), *settings)
    world.tell(HostCommand("a.example", delay=operator))
    assert (await world.seed(f"{A}/").run()).gaps("a.example") == [gap] * 3


async def test_a_crawl_delay_for_a_second_user_agent_is_kept_from_its_first_request():
    world = await World(THREE | robots("Disallow:\n\nUser-agent: slowbot\nCrawl-delay: 9")).seed(f"{A}/x").run()
    world.configure("slow", "fetch.user_agent=slowbot/1")
    await world.seed(f"{A}/", crawl="slow").run()
    assert world.gaps("a.example") == [0.5, 9, 9, 9]


async def test_crawls_take_turns_under_the_strictest_politeness():
    world = World({})
    world.configure("slow", "politeness.delay=3")
    for n in range(3):
        world.seed(f"{A}/quick{n}").seed(f"{A}/slow{n}", crawl="slow")
    await world.run()
    crawls = ["quick" in url for url in world.urls]
    assert crawls in ([True, False] * 3, [False, True] * 3)
    assert min(world.gaps("a.example")[1:]) == 3


async def test_a_hosts_delay_outlives_its_queue_and_its_worker():
    world = await World(robots("Crawl-delay: 60")).seed(f"{A}/1").run()
    for partition in world.partitions:
        await partition.kill()
        partition.restart(keep_store=False)
    await world.seed(f"{A}/2", crawl="other").run()
    assert world.gaps("a.example") == [60, 60]


@pytest.mark.parametrize("status", [429, 503, 404, 302])
async def test_retry_after_holds_the_whole_host(status):
    web = THREE | {f"{A}/1": [Answer(status, headers=(("Retry-After", "120"),)), page()]}
    world = await World(web).seed(f"{A}/").run()
    assert world.gaps("a.example")[2] == 120


async def test_a_429_that_names_no_time_holds_the_host_for_a_back_off():
    world = await World(THREE | {f"{A}/1": [Answer(429), page()]}).seed(f"{A}/").run()
    assert 15 <= world.gaps("a.example")[2] <= 15 * 1.25


async def test_a_wait_beyond_max_hold_fails_the_hosts_orders_and_is_still_kept():
    web = THREE | {f"{A}/1": Answer(429, headers=(("Retry-After", "7200"),))}
    world = await World(web).seed(f"{A}/").run()
    assert [world.ending(f"{A}/{n}") for n in (1, 2)] == [("failure", "host_unreachable")] * 2
    await (await world.run(4000)).seed(f"{A}/3").run()
    assert world.gaps("a.example")[-1] == 7200


async def test_a_crawl_delay_beyond_max_hold_fails_at_once():
    world = await World(robots("Crawl-delay: 86400")).seed(f"{A}/").run(10)
    assert (world.ending(f"{A}/"), world.urls) == (("failure", "host_unreachable"), [])


async def test_the_back_off_doubles_and_jitter_only_lengthens_it():
    world = await World({f"{A}/": Answer(500)}, "retry.backoff=100").seed(f"{A}/").run()
    waits = world.gaps("a.example")[1:]
    assert len(waits) == 3
    assert all(100 * 2**n <= wait <= 125 * 2**n for n, wait in enumerate(waits))
    assert (world.ending(f"{A}/"), world.final(f"{A}/")["exhausted"]) == (("failure", "http_500"), True)


async def test_failures_in_a_row_lengthen_the_delay_and_a_success_restores_it():
    web = {f"{A}/": page(*"1234567")} | {f"{A}/{n}": [Answer(500), page()] for n in range(1, 6)}
    world = await World(web, "retry.backoff=1000").seed(f"{A}/").run()
    assert world.gaps("a.example")[2:8] == [0.5, 0.5, 1, 2, 4, 0.5]


async def test_an_operators_hold_keeps_the_queue_until_it_is_cleared():
    world = World(THREE)
    world.tell(HostCommand("a.example", hold_until=START + 10**9))
    await world.seed(f"{A}/").run(10_000)
    assert (world.requests, world.summary().open) == ([], 1)
    world.tell(HostCommand("a.example", clear=True))
    assert len((await world.run(10)).urls) == 3


async def test_a_block_discards_the_queue_and_what_was_put_aside_without_delay():
    web = {f"{A}/": page(*"123"), f"{A}/1": Answer(500)}
    world = await World(web, "politeness.delay=100", "retry.backoff=9000").seed(f"{A}/").run(350)
    world.tell(HostCommand("a.example", block=True))
    await world.run(0)
    assert world.summary().totals["disregard"] == {"blocked_host": 3}
    assert world.summary().open == 0


@pytest.mark.parametrize("requests_before", [1, 2, 3])
async def test_a_lowered_delay_applies_at_once_before_and_after_robots_txt(requests_before):
    world = World({f"{A}/": page("1", "http://www.a.example/")}, "politeness.delay=600")
    world.seed(f"{A}/", priority=2).seed("http://www.a.example/")
    await world.run(600 * requests_before + 10)
    assert len(world.requests) == requests_before
    world.configure("default", "politeness.delay=1")
    assert (await world.run(30)).summary().open == 0


@pytest.mark.parametrize(("status", "seconds", "gap"), [(404, 31_536_000, 0.5), (404, 60, 60), (410, 7200, 0.5)])
async def test_a_long_retry_after_on_a_missing_page_speaks_of_that_page_alone(status, seconds, gap):
    gone = Answer(status, headers=(("Retry-After", str(seconds)),))
    world = await World(THREE | {f"{A}/1": gone}).seed(f"{A}/").run()
    assert (world.urls[-1], world.gaps("a.example")[-1]) == (f"{A}/2", gap)


async def test_only_force_lifts_a_hold_that_the_server_asked_for():
    world = await World({f"{A}/": Answer(503, headers=(("Retry-After", "31536000"),))}).seed(f"{A}/").run()
    world.tell(HostCommand("a.example", clear=True))
    assert (await world.seed(f"{A}/1").run()).ending(f"{A}/1") == ("failure", "host_unreachable")
    world.tell(HostCommand("a.example", clear=True, force=True))
    assert (await world.seed(f"{A}/2").run()).ending(f"{A}/2") == ("failure", "http_404")


async def test_a_subdomains_crawl_delay_ends_with_its_robots_txt():
    slow = "http://slow.a.example"
    world = World(THREE | {f"{slow}/robots.txt": Answer(200, "User-agent: *\nCrawl-delay: 30")})
    await world.seed(f"{slow}/").run(2 * 86_400)
    assert (await world.seed(f"{A}/").run()).gaps("a.example")[-3:] == [0.5, 0.5, 0.5]
    assert (await world.seed(f"{slow}/again").run()).gaps("a.example")[-1] == 30
