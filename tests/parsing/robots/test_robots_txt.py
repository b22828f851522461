import orjson
import pytest

from crawlpipe.parsing.robots.robots_txt import (
    MAX_CONDENSED_BYTES,
    MAX_CRAWL_DELAY,
    MAX_ROBOTS_BYTES,
    RobotsTxt,
    condense_robots_txt,
)

AGENT = "crawlpipe/1.0 (+https://a.example/bot)"
ALL = b"User-agent: *\n"

MATCHES = [
    (b"Disallow:", "/", True),
    (b"Disallow: /a # why", "/ab", False),
    (b"Disallow: /a", "/A", True),
    (b"Disallow: /a\nAllow: /a", "/a", True),
    (b"Allow: /a\nDisallow: /a/b", "/a/b", False),
    (b"Disallow: /\nAllow: /$", "/", True),
    (b"Disallow: /\nAllow: /$", "/?q", False),
    (b"Disallow: /*.gif$", "/a.gif.gif", False),
    (b"Disallow: /*.gif$", "/a.gif?x", True),
    (b"Disallow: /*?", "/a?", False),
    (b"Disallow: /a$b", "/a$b", False),
    (b"Disallow: /a%2A", "/a*", False),
    (b"Disallow: /a%2A", "/ab", True),
    (b"Disallow: /a%2Fb", "/a/b", True),
    (b"Disallow: /%7ea", "/~a", False),
    (b"Disallow: /caf\xc3\xa9", "/caf%c3%a9", False),
    (b"Disallow: /caf\xe9", "/caf%E9", False),
    (b"Disallow: /", "/robots.txt", True),
    (b"Disallow: /", "/a/robots.txt", False),
]
DELAYS = [("2", 2), ("0,5", 0.5), (".5 s", 0.5), ("9" * 400, MAX_CRAWL_DELAY), ("-1", 0), ("nan", 0), ("", 0)]


def disallowing_rule(body, path, agent=AGENT):
    return RobotsTxt(condense_robots_txt(body)).disallowing_rule(f"http://a.example{path}", agent)


@pytest.mark.parametrize(("rules", "path", "allowed"), MATCHES)
def test_the_longest_matching_rule_decides(rules, path, allowed):
    assert (disallowing_rule(ALL + rules, path) is None) == allowed


def test_the_groups_that_name_the_agent_count_as_one_and_replace_the_star():
    body = ALL + b"Disallow: /a\rUser-agent: CrawlPipe/2\r\nDisallow: /b\nUser-agent: crawl\nDisallow: /c\n"
    body += b"User-agent: crawlpipe\n\nSitemap: /s\nUser-agent: other\nDisallow: /d"
    assert [path for path in ("/a", "/b", "/c", "/d") if disallowing_rule(body, path)] == ["/b", "/d"]
    assert disallowing_rule(body, "/a", "stranger") == "Disallow: /a"


@pytest.mark.parametrize("body", [b"", b"Disallow: /", b"<html><p>Not found</p>", bytes(range(256))])
def test_a_file_without_groups_allows_all(body):
    assert disallowing_rule(body, "/") is None


@pytest.mark.parametrize(("value", "seconds"), DELAYS, ids=lambda value: str(value)[:10])
def test_a_delay_is_a_finite_number_of_seconds(value, seconds):
    assert RobotsTxt(f"User-agent: *\nCrawl-delay: {value}").crawl_delay(AGENT) == seconds


def test_a_rule_at_the_end_of_500_kib_is_obeyed():
    body = ALL + b"".join(b"Disallow: /%08d\n" % number for number in range(25_600)) + b"Disallow: /last"
    assert len(body) > 500 * 1024
    assert [disallowing_rule(body, path) for path in ("/last", "/free")] == ["Disallow: /last", None]


def test_a_line_that_a_limit_cut_is_dropped():
    start = ALL + b"Disallow: /a\n"
    padding = b"#" * (MAX_ROBOTS_BYTES - len(start + b"\nDisallow: /"))
    assert condense_robots_txt(start + padding + b"\nDisallow: /private") == start.decode()
    assert condense_robots_txt(start + b"Disallow: /", truncated=True) == start.decode()


def test_what_is_kept_fits_in_a_message():
    text = condense_robots_txt(ALL + (b"Disallow: /" + b"\xff" * 100 + b"\n") * 5000)
    assert MAX_CONDENSED_BYTES - 1000 < len(orjson.dumps(text)) <= MAX_CONDENSED_BYTES + 2


@pytest.mark.parametrize("unit", [b" ", b"\n", b"\t \n", b"User-agent: *\n", b"Disallow", b"Allow: /*a*a*b\n"])
def test_a_full_file_of_one_thing_is_read_to_its_end(unit):
    body = ALL + unit * (500 * 1024 // len(unit)) + b"\nDisallow: /a"
    assert disallowing_rule(body, "/" + "a" * 8000) == "Disallow: /a"


def test_a_pattern_that_would_make_a_regular_expression_backtrack_for_ever_is_decided():
    body = ALL + b"Disallow: /" + b"*a" * 2000 + b"*b$"
    assert disallowing_rule(body, "/" + "a" * 8000 + "bc") is None
    assert disallowing_rule(body, "/" + "a" * 8000 + "b")
