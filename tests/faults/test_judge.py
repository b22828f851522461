"""The judge must be able to fail."""

import pytest

from tests.faults.judge import Body, Report, judge, judge_bodies, judge_poisons
from tests.faults.scene import Fault
from tests.faults.sites import HOSTS, Request, Sites

FINISHED = {"event": "finished", "crawl": "round-0", "at": "1970-01-01T00:16:40Z", "pages": 1, "totals": {}}


def broken(log, faults=(), unrecorded=(), events=(FINISHED,), edit=lambda rows: rows):
    """Judges a flawless round that ended long ago, and then these requests to its first host."""
    sites = Sites(0)
    sites.origins = [f"http://{host}" for host in range(HOSTS)]
    endings = list(sites.endings(0).elements())
    asked = [url.split("/", 3)[2:] for url, reason in endings if reason != "robots_disallowed"]
    sites.log = [Request(n, int(host), f"/{path}", 1, n * 2, n * 2 + 0.1) for n, (host, path) in enumerate(asked)]
    sites.log += [Request(900 + n, 0, "/0/home", *times, hold=hold) for n, (*times, hold) in enumerate(log)]
    turns = {each.serial: each.serial for each in sites.log if each.serial - 900 not in unrecorded}
    rows = [{"id": n, "url": url, "reason": reason} for n, (url, reason) in enumerate(endings)]
    return list(judge(sites, faults, turns, events, {0: edit(rows)}).broken)


@pytest.mark.parametrize(
    ("run", "breaches"),
    [
        ({"log": [(1, 900, 901, 0), (2, 902, 903, 0)]}, []),
        ({"log": [(1, 900, 901, 0), (2, 900.5, 903, 0)]}, ["overlaps"]),
        ({"log": [(1, 900, 901, 0), (2, 901.3, 903, 0)]}, ["requests inside a delay"]),
        ({"log": [(1, 900, 901, 2), (2, 902.5, 903, 0)]}, ["requests inside a hold"]),
        (
            {"log": [(1, 900, 901, 0), (2, 909, 910, 0)], "unrecorded": [0], "faults": [Fault("kill", 901, (1,), 901)]},
            [],
        ),
        (
            {"log": [(1, 900, 901, 0), (2, 909, 910, 0)], "unrecorded": [0], "faults": [Fault("stop", 901)]},
            ["repeats of a request that was not in flight"],
        ),
        (
            {"log": [(2, 908, 908.1, 0), (1, 908.2, 908.3, 0)], "faults": [Fault("pause", 900, (1,), 900)]},
            ["requests inside a delay"],
        ),
        ({"log": [(1, 1001, 1002, 0)]}, ["finished too early"]),
        ({"log": [(1, 900, 901, 0)], "faults": [Fault("clock-ahead", 800, clock_offset=150)]}, ["finished too early"]),
        ({"log": [(1, 4500, 4501, 0)], "faults": [Fault("clock-back", 4400, clock_offset=-3600)]}, []),
        ({"log": [(1, 900, 901, 9), (2, 908, 909, 0)], "faults": [Fault("silence", 900, (1,), 903)]}, []),
        (
            {"log": [(1, 900, 901, 9), (2, 908, 909, 0)], "faults": [Fault("kill", 901, (1,), 901)]},
            ["requests inside a hold"],
        ),
        (
            {"log": [], "events": [FINISHED, FINISHED | {"pages": 2}]},
            ["totals that differ from the run without faults"],
        ),
        ({"log": [], "edit": lambda rows: rows[1:]}, ["URLs lost"]),
        ({"log": [], "edit": lambda rows: rows + rows[:1]}, ["orders exported twice or wrongly"]),
    ],
)
def test_each_breach_is_found(run, breaches):
    assert broken(**run) == breaches


@pytest.mark.parametrize(
    "change", [{}, {"digest": "cut"}, {"stated_digest": "cut"}, {"truncated": True}, {"url": "http://a/other"}]
)
def test_a_body_must_be_the_one_that_was_served(change):
    sites, report = Sites(0), Report()
    sites.origins, sites.log = ["http://a"], [Request(0, 0, "/page", 1, 0, digest="whole")]
    judge_bodies(report, sites, [Body(0, "http://a/page", "whole", "whole", False)._replace(**change)])
    assert bool(report.broken) == bool(change)


@pytest.mark.parametrize("change", [{}, {"reason": "too_complex"}, {"processor": "other"}, {"url": "http://a/other"}])
def test_a_poison_page_must_fail_by_its_processor(change):
    report, failure = Report(), {"crawl": "p", "url": "http://a/", "reason": "processor_error", "processor": "poisoned"}
    judge_poisons(report, {"p": "http://a/"}, [failure | change])
    assert bool(report.broken) == bool(change)
