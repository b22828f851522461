"""Priority, the seen-set, budgets and control."""

from msgspec.structs import replace

from crawlpipe import Outcome, before_fetch
from crawlpipe.agents.fetch.partition_loop import OVERDUE_SECONDS
from crawlpipe.frontier.frontier import MAX_AWAITING_VERDICT
from crawlpipe.frontier.group_actions import MAX_LABELS
from crawlpipe.model.frontier_messages import HostCommand
from crawlpipe.model.orders import Lineage, Order, Role
from crawlpipe.model.orders_topic import decode_frontier_message, orders_message
from tests.support.memory import Answer, World, moved, page

A, B = "http://a.example", "http://b.example"


def paths(world):
    return [url.removeprefix(A) for url in world.urls]


def order(path, priority=1.0):
    return Order(path, "default", A + path, "a.example", Lineage(A + path), role=Role.SEED, priority=priority)


async def test_higher_priority_goes_first_and_then_first_come():
    world = World({})
    for path, priority in [("/a", 1), ("/b", 3), ("/c", 1), ("/d", 2)]:
        world.seed(A + path, priority=priority)
    assert paths(await world.run()) == ["/b", "/d", "/a", "/c"]


async def test_the_priority_header_is_what_the_frontier_obeys():
    world = World({})
    world.tell(order("/high", 5))
    world.log.append(orders_message(order("/low"))._replace(headers=[("priority", b"9.5")]))
    assert paths(await world.run()) == ["/low", "/high"]
    assert world.final(f"{A}/low")["priority"] == 9.5


async def test_a_links_priority_falls_with_its_depth():
    world = await World({f"{A}/": page("1"), f"{A}/1": page("2")}).seed(f"{A}/", priority=6).run()
    assert [result["priority"] for result in world.finals()] == [6, 3, 2]


async def test_a_queued_url_keeps_the_smaller_depth():
    web = {f"{A}/": page("1"), f"{A}/1": page("x"), f"{A}/late": page("x")}
    world = await World(web).seed(f"{A}/", priority=9).seed(f"{A}/late", priority=4).run()
    assert paths(world) == ["/", "/1", "/late", "/x"]
    assert (world.final(f"{A}/x")["depth"], world.final(f"{A}/x")["via"]) == (1, f"{A}/late")


async def test_session_ids_are_sent_as_found_and_ignored_by_the_seen_set():
    web = {f"{A}/": page("p?PHPSESSID=1&x=1", "p?PHPSESSID=2&x=1", "p?PHPSESSID=2&x=2")}
    assert paths(await World(web).seed(f"{A}/").run()) == ["/", "/p?PHPSESSID=1&x=1", "/p?PHPSESSID=2&x=2"]


async def test_each_seed_for_one_url_gets_its_own_answer_and_a_repeated_id_gets_none():
    world = World({f"{A}/": page()})
    for id in ("one", "two", "one"):
        world.seed(f"{A}/", id=id)
    first, second = (await world.run()).finals()
    assert (paths(world), first["answers_seed"], second["answers_seed"]) == (["/"], True, True)
    assert (second["seed_id"], second["reason"], second["status"]) == ("two", "already_seen", 200)
    assert second["earlier"] == {name: first[name] for name in ("id", "group", "reason", "digest")}


async def test_a_seed_fetches_again_what_was_barred_from_following_links():
    world = await World({f"{A}/": page("1")}).seed(f"{A}/", max_depth=0).run()
    assert paths(await world.seed(f"{A}/", max_depth=0).run()) == ["/"]
    assert paths(await world.seed(f"{A}/").run()) == ["/", "/", "/1"]


async def test_a_refetch_is_conditional_and_a_304_keeps_the_validators():
    def tagged(headers):
        return Answer(304) if headers.get("If-None-Match") == '"v1"' else page(headers=[("ETag", '"v1"')])

    world = World({f"{A}/": tagged})
    for _ in range(3):
        await world.seed(f"{A}/", refetch=True).run()
    assert [result["reason"] for result in world.finals()] == ["http_200", "not_modified", "not_modified"]
    assert len({result["id"] for result in world.finals()}) == 3


async def test_every_repeats_a_series_from_its_seed_until_the_crawl_is_cancelled():
    world = await World({f"{A}/": moved(302, "/now"), f"{A}/now": page()}).seed(f"{A}/", every=600).run(1500)
    assert paths(world) == ["/", "/now"] * 3
    assert sum(result["answers_seed"] for result in world.finals()) == 1
    world.configure("default", state="cancelled")
    assert (await world.run(0)).summary().open == 0


async def test_crawls_have_their_own_seen_sets_and_share_robots_txt():
    world = await World({}).seed(f"{A}/").seed(f"{A}/", crawl="other").run()
    assert [each.url for each in world.requests] == [f"{A}/robots.txt", f"{A}/", f"{A}/"]


async def test_max_pages_is_exact_on_one_host_and_counts_a_series_once():
    web = {f"{A}/": page(*"123456"), f"{A}/1": moved(301, "/one")}
    world = await World(web, "scope.max_pages=4", "politeness.connections=8", "politeness.delay=0").seed(f"{A}/").run()
    assert sorted(paths(world)) == ["/", "/1", "/2", "/3", "/one"]
    assert world.summary().totals["disregard"]["over_budget"] == 3


async def test_each_host_has_its_own_budget():
    web = {f"{A}/": page(*"123"), f"{B}/": page(*"123")}
    world = World(web, "scope.max_pages_per_host=2", "hosts[b.example].max_pages=3").seed(f"{A}/").seed(f"{B}/")
    await world.run()
    assert [sum(url.startswith(host) for url in world.urls) for host in (A, B)] == [2, 3]


async def test_a_pause_keeps_the_queue_and_stops_no_other_crawl():
    world = await World({f"{A}/": page(*"12")}).seed(f"{A}/").run(1.2)
    world.configure("default", state="paused")
    assert paths(await world.seed(f"{A}/other", crawl="other").run()) == ["/", "/other"]
    world.configure("default", state="running")
    assert paths(await world.run()) == ["/", "/other", "/1", "/2"]


async def test_a_change_of_settings_applies_to_what_is_queued():
    world = await World({f"{A}/": page(*"123")}).seed(f"{A}/").run(1.2)
    world.configure("default", "scope.deny=/2", "politeness.delay=10")
    await world.run()
    assert (paths(world), world.gaps("a.example")[1:]) == (["/", "/1", "/3"], [10, 10])
    assert world.ending(f"{A}/2") == ("disregard", "out_of_scope")


async def test_a_cancelled_crawl_ends_at_once_but_its_robots_txt_still_serves_others():
    web = {f"{A}/robots.txt": [Answer(503), Answer(404)]}
    world = await World(web).seed(f"{A}/1").seed(f"{A}/2", crawl="other").run(1)
    world.configure("default", state="cancelled")
    assert (await world.run(0)).ending(f"{A}/1") == ("disregard", "cancelled")
    assert paths(await world.run()) == ["/2"]


async def test_forgetting_deletes_the_crawls_state_and_lets_its_urls_be_fetched_anew():
    world = await World({f"{A}/": page(*"12")}).seed(f"{A}/", id=1).run(1.2)
    world.configure("default", incarnation=1)
    assert [entry for entry in (await world.run()).entries() if not entry.order.robots_target] == []
    assert paths(await world.seed(f"{A}/", id=1).run()) == ["/", "/", "/1", "/2"]


async def test_every_message_can_be_applied_twice():
    web = {f"{A}/": page("1", "2"), f"{A}/1": moved(302, "/3"), f"{A}/2": [Answer(500), page()]}
    world = await World(web, partitions=1).seed(f"{A}/").run()
    before = world.entries(), world.summary().totals, list(world.requests)
    for record in list(world.log.topics["orders"][0]):
        world.tell(decode_frontier_message(record))
    await world.run()
    assert (world.entries(), world.summary().totals, world.requests) == before


async def test_a_losing_verdict_changes_no_result_but_still_holds_the_host():
    world = await World({}, partitions=1).seed(f"{A}/1").run()
    verdict = decode_frontier_message(world.log.topics["orders"][0][-1])
    world.tell(replace(verdict, dispatch_id="other", label="late", hold_until=world.now + 50))
    await world.seed(f"{A}/2").run()
    assert (world.summary().totals["failure"], world.gaps("a.example")[-1]) == ({"http_404": 2}, 50)


async def test_a_turn_whose_response_is_lost_is_issued_again_once_it_is_overdue():
    world = World({}, "politeness.robots=false", partitions=1).seed(f"{A}/")
    (partition,) = world.partitions
    await world.run(0.55)
    world.clock.move_to(world.clock.next_timer)
    await world.settle()
    partition.responses.pop()
    await world.run(OVERDUE_SECONDS - 1)
    assert partition.loop.overdue_turns() == []
    await world.run(2)
    partition.loop.reissue(partition.loop.overdue_turns(), partition.frontier.offset + 1)
    assert paths(await world.run(100)) == ["/"]
    world.tell(HostCommand("b.example"))
    assert (paths(await world.run()), world.final(f"{A}/")["attempt"]) == (["/", "/"], 1)


async def test_a_slow_classify_slows_fetching():
    world = World({}, "politeness.robots=false", partitions=1)
    for n in range(1000):
        world.seed(f"http://h{n}.example/")
    del world.agents["fetched"]
    assert MAX_AWAITING_VERDICT <= len((await world.run(100)).requests) <= MAX_AWAITING_VERDICT + 100


async def test_orders_that_were_saved_before_their_host_was_scheduled_run_after_a_restart():
    world = World({}, partitions=1)
    (partition,) = world.partitions
    world.tell(order("/1"))
    await partition.kill()
    partition.frontier.apply(order("/1"), 0)
    partition.frontier.commit(await partition.write(partition.frontier.checkpoint(world.now, lambda *_: None)))
    partition.restart(keep_store=True)
    assert paths(await world.run()) == ["/1"]


async def test_a_link_that_waits_for_a_retry_keeps_the_smaller_depth():
    web = {
        f"{A}/": page("far"),
        f"{A}/far": page("busy"),
        f"{A}/near": page("busy"),
        f"{A}/busy": [Answer(500), page("behind")],
    }
    world = await World(web, "scope.max_depth=2").seed(f"{A}/").run(5)
    await world.seed(f"{A}/near").run()
    assert [each["depth"] for each in world.tries(f"{A}/busy")] == [2, 1]
    assert world.final(f"{A}/behind")["depth"] == 2


async def test_reasons_without_number_do_not_grow_the_totals_without_bound():
    @before_fetch
    def numbered(visit):
        return Outcome(f"no_{visit.url.rpartition('/')[2]}")

    world = World({}, "politeness.robots=false", "politeness.delay=0", processors=[numbered])
    for number in range(MAX_LABELS + 5):
        world.tell(order(f"/{number}"))
    totals = (await world.run()).summary().totals["failure"]
    assert (len(totals), totals["other_reasons"], sum(totals.values())) == (MAX_LABELS + 1, 5, MAX_LABELS + 5)


async def test_a_broad_crawl_fetches_pages_before_it_has_read_every_robots_txt():
    world = World({}, partitions=1)
    for number in range(1500):
        world.seed(f"http://{number}.example/")
    urls = [each.url for each in (await world.run(1.6)).requests]
    assert next(index for index, url in enumerate(urls) if url.endswith("/")) < 1000  # Those of one delay.
