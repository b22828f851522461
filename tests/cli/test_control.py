from tests.support.operating import endless_site
from tests.support.processes import eventually
from tests.support.web import gaps, page, text

GENTLE = ["--set", "politeness.delay=0.05"]


def status_of(installation, name):
    (crawl,) = installation.json("status", name)["crawls"]
    return crawl


def events_of(installation, name):
    return [each["event"] for each in installation.values("events", name)]


def start_endless_crawl(installation, web, name):
    site = endless_site(web)
    installation.run("seed", site.url(), "--name", name, *GENTLE)
    eventually(lambda: len(site.paths) > 3)
    return site


def assert_gets_no_requests(installation, web, site):
    """Watches the site while another crawl waits out several equal delays. One request may be in flight."""
    before = len(site.requests)
    other = web.site({"/": page(*"abcde")})
    installation.crawl(f"beside-{other.address}", other.url(), *GENTLE)
    assert len(other.paths) == 6 and len(site.requests) <= before + 1


def test_pause_stops_a_crawl_resume_lets_it_go_on_and_cancel_ends_it(running, web):
    site = start_endless_crawl(running, web, "steered")
    assert running.json("pause", "steered") == {"crawl": "steered", "state": "paused", "confirmed": True}
    assert_gets_no_requests(running, web, site)
    paused, requested = status_of(running, "steered"), len(site.paths)
    assert (paused["state"], paused["seconds_left"]) == ("paused", None) and paused["open"] > 0

    assert "The workers have confirmed it." in running.run("resume", "steered").stdout
    eventually(lambda: len(site.paths) > requested + 2)

    assert running.json("cancel", "steered")["confirmed"]
    eventually(lambda: "finished" in events_of(running, "steered"))
    ended = status_of(running, "steered")
    assert (ended["state"], ended["open"]) == ("cancelled", 0) and ended["totals"]["disregard"]["cancelled"] > 0
    assert [each for each in events_of(running, "steered") if each != "started"] == [
        "paused",
        "resumed",
        "cancelled",
        "finished",
    ]
    assert "is cancelled" in running.run("pause", "steered", code=1).stderr
    assert "there is steered" in running.run("resume", "stered", code=1).stderr


def test_set_applies_to_what_is_already_queued(running, web):
    site = web.site({"/": page()})
    running.run("seed", site.url("/gone"), "--name", "changed", "--set", "politeness.delay=3600")
    eventually(lambda: status_of(running, "changed")["open"])
    answer = running.json("set", "changed", "politeness.delay=0", "groups.http_404=disregard")
    assert answer["confirmed"] and answer["settings"] == {"politeness.delay": 0, "groups.http_404": "disregard"}
    eventually(lambda: "finished" in events_of(running, "changed"))
    assert status_of(running, "changed")["totals"]["disregard"] == {"http_404": 1}


def test_a_hold_keeps_the_queue_and_a_block_discards_it(running, web):
    site = start_endless_crawl(running, web, "restrained")
    assert running.json("host", site.url("/any/page"), "--hold")["confirmed"]
    assert_gets_no_requests(running, web, site)
    held, requested = status_of(running, "restrained"), len(site.paths)
    assert held["seconds_left"] is None
    assert [(each["host"], each["why"]) for each in held["hosts"]] == [
        (site.address, "an operator's hold, until it is cleared")
    ]
    shown = running.run("host", site.address).stdout
    assert "Held by an operator, until --clear." in shown and f"restrained: {held['open']} queued" in shown

    assert running.json("host", site.address, "--hold", 0.5)["confirmed"]
    eventually(lambda: len(site.paths) > requested + 2)

    assert running.json("host", site.address, "--block")["confirmed"]
    eventually(lambda: "finished" in events_of(running, "restrained"))
    assert status_of(running, "restrained")["totals"]["disregard"]["blocked_host"] > 0


def test_host_shows_its_delay_where_that_comes_from_and_its_latest_requests(running, web):
    site = web.site({"/robots.txt": text("User-agent: *\nCrawl-delay: 0.1"), "/": page("gone")})
    assert running.json("host", site.address)["delay"] is None
    running.crawl("looked-at", site.url())
    shown = running.json("host", site.address)
    assert (shown["delay"], shown["delay_source"], shown["queues"]) == (0.1, "robots.txt", [])
    assert [(each["url"], each["status"]) for each in shown["requests"]] == [
        (site.url("/robots.txt"), 200),
        (site.url("/"), 200),
        (site.url("/gone"), 404),
    ]
    running.run("host", site.address, "--delay", 7)
    assert "an operator's delay of 7 s" in running.run("host", site.address).stdout
    running.run("host", site.address, "--clear")
    assert running.json("host", site.address)["delay_source"] == "robots.txt"


def test_with_no_worker_changes_are_stored_and_apply_when_one_starts(installation, web):
    slowed, blocked = web.site({"/": page("a", "b")}), web.site({"/": page()})
    stored = installation.run("set", "default", "politeness.delay=0", "scope.deny=/b$")
    assert "has no seeds yet" in stored.stderr and "will apply when one starts" in stored.stdout
    assert not installation.json("host", slowed.address, "--delay", 0.3)["confirmed"]
    assert not installation.json("host", blocked.address, "--block")["confirmed"]
    installation.run("seed", slowed.url(), blocked.url(), "--name", "default")

    idle = installation.json("status")
    assert idle["workers"] == [] and idle["disk"]["topic_bytes"] > 0 and idle["disk"]["free_bytes"] is None
    assert [(each["stage"], each["lag"], each["unowned"]) for each in idle["agents"]] == [
        ("admit", 2, [0, 1]),
        ("fetch", 2, [0, 1]),
        ("classify", 0, [0, 1]),
        ("redirect", 0, [0, 1]),
    ]

    with installation.started("worker") as worker:
        eventually(lambda: "finished" in events_of(installation, "default"))
        busy = installation.json("status")
    assert [each["name"].rpartition("-")[2] for each in busy["workers"]] == [str(worker.pid)]
    assert [(each["workers"], each["lag"], each["unowned"]) for each in busy["agents"]] == [(1, 0, [])] * 4
    assert slowed.paths == ["/", "/a"] and min(gaps(slowed.requests)) >= 0.29 and not blocked.requests


def test_list_shows_each_crawl_and_forget_takes_several(running, web):
    running.crawl("listed", web.site({"/": page("gone")}).url())
    running.run("set", "listed-later", "politeness.delay=1")
    rows = {each["name"]: each for each in running.json("list")["crawls"]}
    done, waiting = rows["listed"], rows["listed-later"]
    assert (done["state"], done["pages"], done["failures"]) == ("finished", 2, 1) and done["ended_at"]
    assert (waiting["state"], waiting["pages"], waiting["started_at"], waiting["ended_at"]) == (
        "running",
        0,
        None,
        None,
    )
    assert ["listed", "finished", "2", "1"] in [line.split()[:4] for line in running.run("list").stdout.splitlines()]

    assert "no crawl named lsted" in running.run("forget", "listed", "lsted", code=1).stderr
    answer = running.json("forget", "listed", "listed-later")
    assert answer == {"crawls": ["listed", "listed-later"], "state": "forgotten", "confirmed": True}
    assert not {"listed", "listed-later"} & {each["name"] for each in running.json("list")["crawls"]}
