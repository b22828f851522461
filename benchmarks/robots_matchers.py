"""Our robots.txt matcher against Protego, for `python -m benchmarks.libraries`."""

import re
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

from protego import Protego

from crawlpipe.parsing.robots.robots_txt import RobotsTxt, condense_robots_txt
from tests.parsing.robots.test_robots_txt import AGENT, ALL, DELAYS, MATCHES
from tests.parsing.robots.test_vectors import REAL_VERDICTS, expectations

SITE = "http://a.example"

Case = tuple[bytes, str, str, bool]  # A file, a URL, a user agent, and whether the URL is allowed.


class Ours:
    def __init__(self, text: str) -> None:
        self._rules = RobotsTxt(text)
        self.crawl_delay = self._rules.crawl_delay

    def allows(self, url: str, agent: str) -> bool:
        return self._rules.disallowing_rule(url, agent) is None


class Theirs:
    """Protego at its best: it gets our condensed text and only the product token, so no encoding or comment counts."""

    def __init__(self, text: str) -> None:
        self._rules = Protego.parse(text)

    def allows(self, url: str, agent: str) -> bool:
        return self._rules.can_fetch(url, agent.partition("/")[0])

    def crawl_delay(self, agent: str) -> float:
        return self._rules.crawl_delay(agent.partition("/")[0]) or 0.0


MATCHERS = {"crawlpipe": Ours, "Protego": Theirs}


def robots_cases(vectors: Path) -> Iterator[str]:
    """robots.txt cases passed. Protego answers only yes or no, so the rule that results name is not compared."""
    for title, cases in _suites(vectors).items():
        for name, matcher in MATCHERS.items():
            missed = [
                url for body, url, agent, ok in cases if matcher(condense_robots_txt(body)).allows(url, agent) != ok
            ]
            yield _score(title, name, len(cases), missed)
    for name, matcher in MATCHERS.items():
        missed = [value[:10] for value, seconds in DELAYS if _delay(matcher, value) != seconds]
        yield _score("our Crawl-delay values", name, len(DELAYS), missed)
    yield from _differences(sorted((vectors / "crawler-commons/robots").iterdir()))


def robots_times(vectors: Path) -> Iterator[str]:
    """Microseconds to parse a condensed robots.txt and match one URL, and then to match each further one."""
    plain = "".join(f"Disallow: /{number:08}\n" for number in range(25_000))
    wildcards = "".join(f"Disallow: /*/{number:06}*x\n" for number in range(20_000))
    workloads = {
        "twitter.com": (
            condense_robots_txt((vectors / "crawler-commons/robots/twitter.com-robots.txt").read_bytes()),
            "/a/b?c=d",
        ),
        "25,000 plain rules": (ALL.decode() + plain, "/00024999/a"),
        "20,000 rules with wildcards": (ALL.decode() + wildcards, "/a/b?c=d"),
        "one rule with 2,000 wildcards": (ALL.decode() + "Disallow: /" + "*a" * 2000 + "*b$", "/" + "a" * 8000 + "b"),
    }
    for title, (text, path) in workloads.items():
        times = (f"{name} {_times(matcher, text, SITE + path)}" for name, matcher in MATCHERS.items())
        yield f"{title}: {'; '.join(times)}"


def _suites(vectors: Path) -> dict[str, list[Case]]:
    return {
        "robotstxt-spec-test": [
            (case["body"], case["testurl"], case["useragent"].decode(), case["expected_outcome"] == "ALLOWED")
            for case in expectations(vectors / "robotstxt-spec-test/correctness")
            if case["test_type"] == "STANDARD"
        ],
        "our verdicts on crawler-commons": [
            ((vectors / f"crawler-commons/robots/{file}.txt").read_bytes(), SITE + path, agent, rule is None)
            for file, agent, path, rule in REAL_VERDICTS
        ],
        "our patterns": [(ALL + rules, SITE + path, AGENT, allowed) for rules, path, allowed in MATCHES],
    }


def _score(title: str, name: str, count: int, missed: list[str]) -> str:
    return f"{title}: {name} {count - len(missed)} of {count}" + (f", not {' '.join(missed)}" if missed else "")


def _delay(matcher: type[Ours | Theirs], value: str) -> float:
    return matcher(f"User-agent: *\nCrawl-delay: {value}").crawl_delay(AGENT)


def _differences(files: list[Path]) -> Iterator[str]:
    """Asks both about a URL made from each rule of each file, for each agent that the file names and for ours."""
    asked, differing = 0, {}
    for file in files:
        text = condense_robots_txt(file.read_bytes())
        ours, theirs = Ours(text), Theirs(text)
        agents = {AGENT, *re.findall(r"(?m)^User-agent: ([\w-]+)", text)}
        paths = {rule.replace("*", "x").removesuffix("$") for rule in re.findall(r"(?mi)allow: (/.*)", text)}
        pairs = [(SITE + path, agent) for path in paths for agent in agents]
        asked += len(pairs)
        differing[file.name] = sum(ours.allows(*pair) != theirs.allows(*pair) for pair in pairs)
    where = ", ".join(f"{count} in {name}" for name, count in differing.items() if count)
    yield f"crawler-commons, every rule and agent: {sum(differing.values())} of {asked:,} verdicts differ ({where})"


def _times(matcher: type[Ours | Theirs], text: str, url: str) -> str:
    parsed = matcher(text)
    first, further = _best(lambda: matcher(text).allows(url, AGENT)), _best(lambda: parsed.allows(url, AGENT))
    return f"{first:,.0f} then {further:,.1f}"


def _best(work: Callable[[], object]) -> float:
    """Returns the microseconds for one call, in the best of three rounds of about 0.05 s."""
    calls = max(1, int(0.05 / min(timeit.repeat(work, number=1, repeat=2))))
    return min(timeit.repeat(work, number=calls, repeat=3)) / calls * 1e6
