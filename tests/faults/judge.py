"""Judges a run by the web server's own log and by the topics."""

import itertools
import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from statistics import median
from typing import NamedTuple

from tests.faults.sites import SLOW_SECONDS

CLOCK_SECONDS = 0.002  # Events carry whole milliseconds.
LOG_LAG_SECONDS = 0.25  # The server notes a request, or that a client has left, some time after it happened.
TARGETS = {"kill": 15, "stop": 3, "two-stops": 3, "silence": 60}
CUT_OFF = ("silence", "slow-link")  # A response can then reach Kafka after its partition has moved.


class Body(NamedTuple):
    """What a successful result says of its body."""

    serial: int
    url: str
    digest: str  # Of the body that it holds.
    stated_digest: str
    truncated: bool


@dataclass
class Report:
    figures: dict = field(default_factory=dict)
    breaches: dict = field(default_factory=dict)  # What must not happen, with each time that it did.
    resumed: dict = field(default_factory=dict)  # Seconds, by kind of fault.

    @property
    def broken(self):
        return {name: cases for name, cases in self.breaches.items() if cases}

    @property
    def late(self):
        return [kind for kind, limit in TARGETS.items() if max(self.resumed.get(kind, [0])) > limit]

    def lines(self):
        yield from (f"{name}: {value}" for name, value in self.figures.items())
        for name, cases in self.breaches.items():
            yield f"{name}: {len(cases)}"
            yield from (f"    {case}" for case in cases[:10])
        for kind, seconds in sorted(self.resumed.items()):
            target = f" (target {TARGETS[kind]} s{', MISSED' * (kind in self.late)})" if kind in TARGETS else ""
            yield f"resumed after {kind}: median {median(seconds):.1f} s, most {max(seconds):.1f} s{target}"


def judge(sites, faults, turns, events, exports):
    """`turns` gives, for each request whose answer reached `fetched`, the turn that it was made for."""
    report, hosts = Report(), defaultdict(list)
    for request in sites.log:
        hosts[request.host].append(request)
    kinds = Counter(fault.kind for fault in faults)
    report.figures["faults"] = f"{len(faults)} ({', '.join(f'{n} {kind}' for kind, n in sorted(kinds.items()))})"
    report.figures |= {"hosts": len(hosts), "crawls": len(exports), "requests": len(sites.log)}
    _judge_exports(report, sites, exports)
    _judge_politeness(report, sites, hosts, faults, turns)
    _judge_repeats(report, hosts, faults, turns)
    _judge_events(report, sites, faults, events, exports)
    for fault in faults:
        if fault.resumed is not None:
            report.resumed.setdefault(fault.kind, []).append(fault.resumed)
    return report


def judge_bodies(report, sites, bodies):
    def is_as_served(body):
        request = sites.log[body.serial]
        return body == (body.serial, sites.origins[request.host] + request.path, request.digest, request.digest, False)

    large, secure = sum("/large" in each.url for each in bodies), sum(each.url.startswith("https") for each in bodies)
    report.figures["bodies"] = f"{len(bodies)} ({large} large, {secure} over HTTPS)"
    report.breaches["bodies that differ from what was served"] = [each for each in bodies if not is_as_served(each)]


def judge_poisons(report, poisons, failures):
    """Each poison page must fail as the processor's error, and the result must name that processor."""
    named = {
        (each["crawl"], each["url"])
        for each in failures
        if each["reason"] == "processor_error" and "poisoned" in each["processor"]
    }
    report.breaches["poison pages that did not fail by their processor"] = sorted(poisons.items() - named)


def _judge_exports(report, sites, exports):
    lost, extra = [], []
    asked = {sites.origins[each.host] + each.path for each in sites.log if each.answered and not each.trouble}
    for round, rows in exports.items():
        wanted, found = sites.endings(round), Counter((row["url"], row["reason"]) for row in rows)
        lost += wanted - found
        lost += [each for each in wanted if each[1] != "robots_disallowed" and each[0] not in asked]
        extra += [*(found - wanted), *(id for id, n in Counter(row["id"] for row in rows).items() if n > 1)]
    report.figures["orders"] = sum(map(len, exports.values()))
    report.breaches["URLs lost"] = lost
    report.breaches["orders exported twice or wrongly"] = extra
    report.breaches["requests that robots.txt forbids"] = [each for each in sites.log if "private" in each.path]


def _judge_politeness(report, sites, hosts, faults, turns):
    overlaps, hasty, held, paused, unread = [], [], [], [], []
    for host, requests in hosts.items():
        for before, after in itertools.pairwise(requests):
            # A request that was cut ended when the client left, which the server notes a little later.
            ended = before.answered or max(before.began, before.ended - LOG_LAG_SECONDS)
            delay = sites.delay(host) if before.answered else min(sites.delay(host), LOG_LAG_SECONDS)
            if after.began < ended + delay - CLOCK_SECONDS:
                was_paused = _open_when_paused(before, faults) or _open_when_paused(after, faults)
                (paused if was_paused else overlaps if after.began < ended else hasty).append((before, after))
            elif before.answered and after.began < ended + before.hold - CLOCK_SECONDS:
                losing = [each for each in faults if before.serial not in turns or each.kind in CUT_OFF]
                lost = _was_in_flight(before, after, losing)
                (paused if _open_when_paused(before, faults) else unread if lost else held).append((before, after))
    report.figures["429s with a hold"] = sum(bool(each.hold) for each in sites.log)
    report.figures["clashes with a request that a paused worker had open"] = len(paused)
    report.figures["holds whose 429 was in flight at a fault, and not recorded in time"] = len(unread)
    report.breaches |= {"overlaps": overlaps, "requests inside a delay": hasty, "requests inside a hold": held}


def _open_when_paused(request, faults):
    """A worker's first request to each host after it wakes would be a breach: only one already on its way counts."""
    pauses = (fault for fault in faults if fault.kind == "pause" and request.worker in fault.victims)
    return any(
        request.began < fault.struck + LOG_LAG_SECONDS and request.ended > fault.at - LOG_LAG_SECONDS
        for fault in pauses
    )


def _judge_repeats(report, hosts, faults, turns):
    """A request is repeated if its answer never reached `fetched`, or if another was made for the same turn."""
    last_of_turn = {turn: serial for serial, turn in sorted(turns.items())}
    repeated, unexplained, in_flight = 0, [], 0
    for requests in hosts.values():
        for request, following in itertools.zip_longest(requests, requests[1:]):
            if isinstance(request.trouble, str):  # It got no answer that could reach `fetched`.
                continue
            flying = _was_in_flight(request, following, faults)
            in_flight += flying
            if last_of_turn.get(turns.get(request.serial)) != request.serial:
                repeated += 1
                unexplained += [] if flying else [request]
    report.figures["requests repeated"] = f"{repeated}, of {in_flight} that may have been in flight at a fault"
    report.breaches["repeats of a request that was not in flight"] = unexplained


def _was_in_flight(request, following, faults):
    """It was cut by a handover, or was the last to its host from a worker that a fault then struck."""
    if request.answered is None:
        return True
    if _crossed_a_cut(request):
        return True
    return any(
        request.worker in fault.victims
        and request.began < fault.struck + LOG_LAG_SECONDS
        and (following is None or following.began > fault.at)
        for fault in faults
    )


def _crossed_a_cut(request):
    """A handover cuts slow pages, and also a quick one whose turn has spent the grace period in a processor."""
    window = 0.05 if request.answered - request.began >= SLOW_SECONDS else 0.01
    closed_by_server = "/large" in request.path
    return not closed_by_server and 0 <= (request.closed or 0) - request.answered < window


def _judge_events(report, sites, faults, events, exports):
    finished = defaultdict(list)
    for event in events:
        if event["event"] == "finished" and event["crawl"].startswith("round-"):
            finished[int(event["crawl"].removeprefix("round-"))].append(event)
    calm, lasts = finished[0][0], {each.path.split("/")[1]: each.began for each in sites.log}
    ends = [(round, event) for round, events in finished.items() for event in events]
    report.figures["finished events"] = len(ends)
    report.breaches["crawls with no finished event"] = [round for round in exports if not finished[round]]
    report.breaches["finished too early"] = [
        event for round, event in ends if _real_time(event["at"], faults) < lasts[str(round)]
    ]
    report.breaches["totals that differ from the run without faults"] = [
        event for _, event in ends if (event["pages"], event["totals"]) != (calm["pages"], calm["totals"])
    ]


def _real_time(text, faults):
    """Returns when the workers' clock showed that time."""
    shown = datetime.fromisoformat(text).timestamp()
    steps = [(each.at, each.clock_offset) for each in faults if each.clock_offset is not None]
    for (began, offset), (ended, _) in itertools.pairwise([*steps, (math.inf, 0)]):
        if offset and began <= shown - offset + CLOCK_SECONDS and shown - offset <= ended + LOG_LAG_SECONDS:
            return shown - offset
    return shown
