"""The robots.txt parser against Google's robotstxt-spec-test and the files of crawler-commons."""

import ast
import re

import pytest

from crawlpipe.parsing.robots.robots_txt import RobotsTxt, condense_robots_txt
from tests.support.vectors import vectors

FIELD = re.compile(r'^\s*(\w+):[ \t]*((?:\s*"(?:[^"\\\n]|\\.)*")+|\w+)', re.MULTILINE)
REAL_VERDICTS = [
    ("rfc9309-example-simple-robots", "other", "/a/b.gif", "Disallow: *.gif$"),
    ("rfc9309-example-simple-robots", "other", "/publications/b.gif", None),
    ("rfc9309-example-simple-robots", "foobot", "/example/page.html", None),
    ("rfc9309-example-simple-robots", "foobot", "/other", "Disallow: /"),
    ("rfc9309-example-simple-robots", "barbot", "/example/page.html", "Disallow: /example/page.html"),
    ("rfc9309-example-simple-robots", "quxbot", "/example/", None),
    ("rfc9309-example-longest-match-robots", "foobot", "/example/page/allowed.gif", None),
    ("rfc9309-example-rule-group-merging", "examplebot", "/baz", "Disallow: /baz"),
    ("robots-with-utf8-bom", "other", "/profile", "Disallow: /profile"),
    ("robots-with-utf16le-bom", "other", "/profile", "Disallow: /profile"),
    ("robots-with-utf16be-bom", "other", "/a/output/print", "Disallow: /*/output/print"),
    ("format-errors-robots", "bot1", "/no-colon/", "Disallow: /no-colon/"),
    ("format-errors-robots", "bot3", "/whitespace-before-colon", None),
    ("directive-typos-robots", "bot1", "/dissalow/", "Disallow: /dissalow/"),
    ("crawl-delay-group-merging", "mybot", "/private/", "Disallow: /private/"),
    ("merge-rules", "wget", "/foo/bar", None),
    ("precedence-of-rules", "testy", "/foo/baz", "Disallow: /foo/b*"),
]


def value_of(text):
    """A word, or adjacent strings with C escapes, from protobuf's text format as read in Latin-1."""
    return ast.literal_eval(f"({text})").encode("latin-1") if '"' in text else text


def expectations(folder):
    found, body = [], None
    for path in sorted(folder.iterdir()):
        for name, text in FIELD.findall(path.read_text("latin-1")):
            if name == "robotstxt":
                body = value_of(text)
            elif name == "testurl":
                found.append({"file": path.stem, "body": body, "test_type": "STANDARD", name: value_of(text).decode()})
            elif name in ("useragent", "expected_outcome", "test_type"):
                found[-1][name] = value_of(text)
    return found


def is_met(case):
    rule = RobotsTxt(condense_robots_txt(case["body"])).disallowing_rule(case["testurl"], case["useragent"].decode())
    return (rule is None) == (case["expected_outcome"] == "ALLOWED")


def test_the_standard_expectations_are_met_but_for_three_that_rfc_9309_overrules():
    """Section 2.2.2 has both sides escaped alike before they are compared. The data compares them as written."""
    folder = vectors("robotstxt-spec-test/correctness")
    cases = [case for case in expectations(folder) if case["test_type"] == "STANDARD"]
    assert len(cases) == 124
    missed = [case["testurl"].removeprefix("http://foo.bar/foo/bar/") for case in cases if not is_met(case)]
    assert missed == ["ツ", "ツ", "baz"]


def rules_in(name):
    return RobotsTxt(condense_robots_txt(vectors(f"crawler-commons/robots/{name}.txt").read_bytes()))


@pytest.mark.parametrize(("name", "agent", "path", "rule"), REAL_VERDICTS)
def test_real_files_give_their_verdicts(name, agent, path, rule):
    assert rules_in(name).disallowing_rule(f"https://a.example{path}", agent) == rule


def test_real_files_give_their_delays_and_sitemaps():
    merging = rules_in("crawl-delay-group-merging")
    assert [merging.crawl_delay(agent) for agent in ("mybot", "yourbot", "other")] == [10, 0, 30]
    assert rules_in("dos-line-endings").crawl_delay("other") == 1
    assert rules_in("sitemap-robots-dedup").sitemaps == ["http://example.org/sitemap.xml"]
    assert rules_in("relative-sitemap-robots").sitemaps == ["/sitemap.xml"]
