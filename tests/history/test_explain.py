import orjson
import pytest

from crawlpipe.history.explain.explainer import explain_url
from crawlpipe.history.log import reader
from crawlpipe.model.errors import CrawlpipeError, UsageError
from tests.support.web import Web, page, redirect, status, text


@pytest.fixture(scope="module")
def site(running):
    with Web() as web:
        other = web.site({"/3": page()})
        site = web.site(
            {
                "/robots.txt": text("User-agent: *\nDisallow: /private"),
                "/": page("/list", "/private/a", "/skip/me", "/linked"),
                "/linked": page(),
                "/old": redirect(301, "/linked"),
                "/list": page("/1", "/old", "/flaky", "/gone", "/p?PHPSESSID=1", "/p?PHPSESSID=2"),
                "/1": redirect(302, "/2"),
                "/2": redirect(301, other.url("/3")),
                "/flaky": [status(503), page()],
            }
        )
        site.other = other
        settings = ["scope.deny=/skip/", f"scope.allow={other.address}", "groups.http_404=disregard"]
        running.crawl("explained", site.url(), *(f"--set={each}" for each in settings))
        yield site


def explained(running, url, name=None):
    return running.using(lambda pipeline: explain_url(pipeline, url, name))


def test_the_path_leads_from_the_seed_through_links_and_redirects_across_hosts(running, site):
    path = explained(running, site.other.url("/3"), "explained").path
    urls = [site.url("/"), site.url("/list"), site.url("/1"), site.url("/2"), site.other.url("/3")]
    assert [step.url for step in path] == urls
    assert [step.how for step in path] == ["seed", "link", "link", "redirect", "redirect"]


def test_a_series_is_shown_backwards_and_forwards_from_its_middle(running, site):
    explanation = explained(running, site.url("/2"))
    assert [(hop.status, hop.here) for hop in explanation.series] == [(302, False), (301, True), (200, False)]
    assert explanation.series[-1].url == site.other.url("/3")
    assert orjson.loads(orjson.dumps(explanation))["crawl"] == "explained"


@pytest.mark.parametrize("path", ["/old", "/linked"])
def test_a_series_that_ends_at_a_page_which_was_also_linked_shows_how_that_page_ended(running, site, path):
    series = explained(running, site.url(path)).series
    assert [(hop.status, hop.reason) for hop in series] == [(301, "redirected"), (200, "already_seen")]
    assert [hop.url for hop in series if hop.here] == [site.url(path)]


def test_each_try_names_its_wait_and_the_records_that_hold_it(running, site):
    (visit,) = explained(running, site.url("/flaky")).visits
    first, second = visit.tries
    assert (first.reason, first.group, second.reason) == ("http_503", "retry_later", "http_200")
    assert first.retry_at <= second.at and second.waited_seconds >= 0.09
    records = {record.place: record for record in running.records("retry-later")}
    assert records[first.result.partition, first.result.offset].key == site.url("/flaky").encode()
    assert visit.ordered.offset < first.verdict.offset < second.verdict.offset


def test_the_command_names_the_robots_rule_and_the_setting_that_chose_the_group(running, site):
    assert "forbids it: Disallow: /private" in running.run("explain", site.url("/private/a")).stdout
    assert running.json("explain", site.url("/gone"))["visits"][0]["tries"][-1]["rule"] == "groups.http_404"


@pytest.mark.parametrize(
    ("url", "rule"),
    [
        ("{}/skip/me", "scope.deny"),
        ("{}/a/a/a/a/a/a", "repeated_segments"),
        ("http://elsewhere.example/", "scope.mode"),
        ("{}/unlinked", None),
    ],
)
def test_a_url_that_is_no_order_gets_the_rule_that_would_drop_it(running, site, url, rule):
    explanation = explained(running, url.format(site.origin), "explained")
    assert (explanation.state, explanation.dropped_by, explanation.visits) == ("unknown", rule, [])


def test_a_url_that_was_merged_as_a_session_names_the_one_that_was_fetched(running, site):
    fetched, merged = (explained(running, site.url(f"/p?PHPSESSID={number}")) for number in (1, 2))
    assert (fetched.dropped_by, merged.dropped_by) == (None, "same_session")
    assert f"only by a session id from {fetched.url}" in merged.summary
    assert "1 link differed from a known URL only by a session id" in running.run("status", "explained").stdout


def test_the_trap_rules_are_fixed_once_a_crawl_has_begun(running, site):
    assert running.json("set", "explained", "scope.traps=true")["crawl"] == "explained"
    refused = running.run("set", "explained", "scope.traps=false", code=2)
    assert "scope.traps is fixed" in refused.stderr


def test_robots_txt_is_not_said_to_have_been_dropped(running, site):
    assert "read for all crawls" in explained(running, site.url("/robots.txt"), "explained").summary


def test_only_single_records_of_fetched_are_read(running, site, monkeypatch):
    lengths, scan = [], reader.read_range

    def measured(cluster, topic, starts, ends, ahead):
        lengths.extend(ends[number] - start for number, start in starts.items() if topic == "fetched")
        return scan(cluster, topic, starts, ends, ahead)

    monkeypatch.setattr(reader, "read_range", measured)
    explained(running, site.url("/flaky"))
    assert lengths == [1, 1]


def test_an_open_order_says_what_it_waits_for(running, web):
    routes = {"/": page("/busy", "/next"), "/busy": status(429, "Retry-After: 600")}
    site = web.site(routes)
    running.run("seed", site.url(), "--name", "explain-held", "--set", "politeness.delay=0")

    async def once_held(pipeline):
        while True:
            await pipeline.progress.refresh()
            if any(counts.later for counts in pipeline.progress.summary("explain-held 0").counts):
                return [await explain_url(pipeline, site.url(path), "explain-held") for path in ("/busy", "/next")]

    busy, following = running.using(once_held)
    assert (busy.state, following.state) == ("later", "queued")
    assert busy.visits[0].tries[0].hold_until in following.summary
    assert "its next try" in busy.summary
    running.run("cancel", "explain-held")


def test_a_bad_url_or_name_is_one_sentence(running, site):
    with pytest.raises(UsageError, match="not an http"):
        explained(running, "mailto:a@b.example")
    with pytest.raises(CrawlpipeError, match="no crawl named nobody"):
        explained(running, site.url(), "nobody")
