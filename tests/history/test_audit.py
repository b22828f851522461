import json
import time

from crawlpipe.agents.fetch.response_batcher import response_message
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.frontier_messages import HostCommand, RobotsResult, Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Lineage, Order
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.responses import Response
from crawlpipe.model.turns import Turn
from tests.support.web import gaps, page, redirect, status, text

START = 1_700_000_000.0


def robots(host, rules="", *, until=1000, **more):
    return orders_message(RobotsResult(host, f"http://{host}", 1, START + until, rules, **more))


def fetched(host, began, path="/", *, delay=0.0, generation=1, code=200, headers=(), ignores=False):
    url, began = f"http://{host}{path}", START + began
    turn = Turn(Order("id", "c", url, host, Lineage(url)), "key", f"1/{began}", generation=generation, delay=delay)
    exchange = Exchange(url, began, began + 1, [("User-Agent", "crawlpipe/1")], status=code, headers=headers)
    return response_message(Response(turn, began + 1, exchange, ignores_robots=ignores), b"", int(began), 2**20)


def held(host, since, until):
    return orders_message(
        Verdict(host, "key", 0, "1/1", Group.RETRY_LATER, ended=START + since, hold_until=START + until)
    )


def test_a_real_crawl_passes_with_the_figures_that_the_server_saw(running, web):
    site = web.site(
        {
            "/robots.txt": text("User-agent: *\nDisallow: /no\nCrawl-delay: 0.1"),
            "/": page("/no", "/busy", "/moved"),
            "/busy": [status(429, "Retry-After: 1"), page()],
            "/moved": redirect(301, "/here"),
        },
    )
    running.crawl("audited", site.url(), "--set", "redirect.mode=internal")
    running.crawl("audited-rude", site.url("/no"), "--set", "politeness.robots=false")
    (host,) = running.json("audit", "--host", site.url())["hosts"]
    assert (host["requests"], host["holds"], host["breaches"]) == (len(site.requests), 1, {})
    assert (host["robots_checked"], host["robots_ignored"]) == (len(site.paths) - 1, 1)
    assert host["delay"] == 0.1 <= host["shortest_gap"] <= min(gaps(site.requests)) + 0.001
    report = running.run("audit", "audited").stdout
    assert report.endswith(f"{len(site.requests) - 1} requests to 1 host: no breach.\n")


def test_each_kind_of_breach_in_a_log_is_named_and_fails_the_audit(installation):
    later = time.time() + 600 - START  # An operator's command counts from when Kafka took it.
    logs = {
        "fine": lambda h: ([robots(h), fetched(h, 0), fetched(h, 3, delay=2)], {}),
        "delay": lambda h: ([robots(h), fetched(h, 0), fetched(h, 2, delay=2)], {"delay": 1}),
        "crawl-delay": lambda h: (
            [robots(h, "User-agent: *\nCrawl-delay: 5"), fetched(h, 0), fetched(h, 3)],
            {"delay": 1},
        ),
        "overlap": lambda h: ([robots(h), fetched(h, 0), fetched(h, 0.5)], {"connections": 1}),
        "retry-after": lambda h: (
            [robots(h), fetched(h, 0, code=503, headers=[("Retry-After", "9")]), fetched(h, 5)],
            {"hold": 1},
        ),
        "processor": lambda h: ([robots(h), fetched(h, 0), held(h, 1, 9), fetched(h, 5)], {"hold": 1}),
        "blocked": lambda h: (
            [robots(h, until=later + 1000), orders_message(HostCommand(h, block=True)), fetched(h, later)],
            {"hold": 1},
        ),
        "disallowed": lambda h: (
            [robots(h, "User-agent: crawlpipe\nDisallow: /x"), fetched(h, 0, "/x")],
            {"robots": 1},
        ),
        "unread": lambda h: ([fetched(h, 0, generation=0)], {"robots": 1}),
        "unreachable": lambda h: ([robots(h, failure="robots_unreachable"), fetched(h, 0)], {"robots": 1}),
        "expired": lambda h: ([robots(h), fetched(h, 9000)], {"robots": 1}),
        "switched-off": lambda h: ([fetched(h, 0, generation=0, ignores=True)], {}),
    }
    cases = {f"{name}.example": log(f"{name}.example") for name, log in logs.items()}
    assert installation.json("audit") == {"hosts": [], "requests": 0, "breaches": 0}
    installation.using(lambda pipeline: pipeline.producer.publish([each for log, _ in cases.values() for each in log]))

    report = json.loads(installation.run("audit", "--json", code=3).stdout)
    assert {each["host"]: each["breaches"] for each in report["hosts"]} == {h: kinds for h, (_, kinds) in cases.items()}
    lines = installation.run("audit", "--host", "disallowed.example", code=3).stdout
    assert "http://disallowed.example/x: robots.txt says Disallow: /x [fetched " in lines
