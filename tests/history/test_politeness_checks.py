import math

import pytest

from crawlpipe.history.audit.politeness_checks import LoggedCommand, LoggedHold, LoggedRequest, PolitenessChecker
from crawlpipe.model.frontier_messages import HostCommand
from crawlpipe.model.messages import PartitionOffset


def request(began, ended, **more):
    return LoggedRequest(began, ended, "http://a.example/", "c", PartitionOffset(0, 0), **more)


def command(at, **fields):
    return LoggedCommand(HostCommand("a.example", **fields), at + 2)


def audited(*events):
    checker = PolitenessChecker("a.example")
    for event in events:
        checker.add(event)
    return checker.audit


HOLD = LoggedHold(since=11, until=20, known_at=13, dispatch_id="0/1")
CASES = {
    "the delay runs from the end": ([request(10, 11), request(11.5, 12, delay=1)], {"delay": 1}),
    "a kept delay": ([request(10, 11), request(12, 13, delay=1)], {}),
    "two connections, start to start": ([request(10, 15), request(11, 12, delay=1, connections=2)], {}),
    "two connections, too soon": ([request(10, 15), request(10.5, 12, delay=1, connections=2)], {"delay": 1}),
    "one connection too many": (
        [request(10, 15), request(11, 12, connections=2), request(11.5, 12, connections=2)],
        {"connections": 1},
    ),
    "a long request outlasts a short one": (
        [request(10, 20), request(11, 12, connections=2), request(13, 14)],
        {"connections": 1},
    ),
    "another crawl sets the time": ([request(10, 11, audited=False), request(11, 12, delay=1)], {"delay": 1}),
    "another crawl is not checked": ([request(10, 11), request(11, 12, delay=1, audited=False)], {}),
    "a frozen worker's late end": ([request(10, 30, assigned_at=1), request(17, 18, assigned_at=16, delay=1)], {}),
    "a new owner that does not wait": (
        [request(10, 30, assigned_at=1), request(16.1, 18, assigned_at=16, delay=1)],
        {"delay": 1},
    ),
    "an old owner that goes on": (
        [request(17, 19, assigned_at=16), request(18, 20, assigned_at=1)],
        {"connections": 1},
    ),
    "a hold binds the next request": ([request(10, 11), HOLD, request(11.1, 12)], {"hold": 1}),
    "a hold binds a new owner": ([request(10, 11), HOLD, request(12, 13, assigned_at=11.5)], {"hold": 1}),
    "a hold ends": ([request(10, 11), HOLD, request(20, 21)], {}),
    "a hold is still on its way": ([request(10, 11), HOLD, request(11.1, 12, connections=2)], {}),
    "a hold has arrived": ([request(10, 11), HOLD, request(14, 15, connections=2)], {"hold": 1}),
    "an operator's delay": ([command(0, delay=5), request(10, 11), request(12, 13)], {"delay": 1}),
    "an operator's hold": ([command(0, hold_until=math.inf), request(10, 11)], {"hold": 1}),
    "a block outlives a delay": ([command(0, block=True), command(1, delay=0), request(10, 11)], {"hold": 1}),
    "a block is still on its way": ([command(9, block=True), request(10, 11)], {}),
    "a clearing counts at once": ([command(0, block=True), command(9.9, clear=True), request(10, 11)], {}),
}


@pytest.mark.parametrize(("events", "breaches"), CASES.values(), ids=CASES)
def test_a_breach_is_found_where_there_is_one_and_only_there(events, breaches):
    assert audited(*events).breaches == breaches


def test_the_shortest_gap_comes_with_the_delay_that_was_then_in_force():
    audit = audited(request(10, 11), request(14, 15, delay=3), request(16.5, 17, delay=1), request(19, 20, delay=2))
    assert (audit.requests, audit.shortest_gap, audit.delay) == (4, 1.5, 1)


def test_a_hold_that_both_a_response_and_its_verdict_name_counts_once():
    assert audited(HOLD, LoggedHold(11.001, 20.001, 13, HOLD.dispatch_id)).holds == 1
