from datetime import UTC, datetime

from tests.support.web import html, page, redirect, status


def test_only_what_matches_is_visited_again_and_what_is_fixed_matches_no_more(running, web):
    early = web.site({"/": status(410)})
    site = web.site({"/": page("/gone", "/locked"), "/s": redirect(301, "/gone"), "/locked": status(403)})
    running.crawl("again", early.url())
    since = datetime.now(UTC).isoformat()
    running.crawl("again", site.url(), site.url("/s"))
    chosen = ["requeue", "again", "--group", "failure", "--from", since]
    assert sorted(running.run(*chosen, "--dry-run").stdout.split()) == [site.url("/gone"), site.url("/locked")]

    site.routes["/gone"], before = redirect(301, "/new"), len(site.requests)
    site.routes["/new"] = page()
    chosen += ["--reason", "http_404", "--host", site.url(), "--wait"]
    assert [running.json(*chosen)["requeued"] for _ in range(2)] == [1, 0]
    assert [visit.path for visit in site.requests[before:]] == ["/gone", "/new"]
    row = running.lines("export", "again", "--view", "seeds")[-1]
    assert (row["seed"], row["final_url"], row["status"], row["hops"]) == (site.url("/s"), site.url("/new"), 200, 2)


def test_a_conditional_visit_sends_both_validators_and_names_the_earlier_one(running, web):
    date = "Tue, 01 Dec 2026 10:00:00 GMT"
    site = web.site({"/": [html("<title>Kept</title>", 'ETag: "1"', f"Last-Modified: {date}"), status(304)]})
    running.crawl("conditional", site.url())
    for _ in range(2):
        running.run("requeue", "conditional", "--conditional", "--wait")
    validators = [
        (each.headers.get("if-none-match"), each.headers.get("if-modified-since")) for each in site.visits("/")
    ]
    assert validators == [(None, None), ('"1"', date), ('"1"', date)]
    first, *others = running.lines("export", "conditional")
    assert [(each["reason"], each["earlier"]["digest"]) for each in others] == [("not_modified", first["digest"])] * 2
    assert running.lines("export", "conditional", "--latest") == [first]


def test_a_paused_crawl_takes_each_url_once_however_often_it_is_asked(running, web):
    site = web.site()
    running.crawl("asked-twice", site.url())
    running.run("pause", "asked-twice")
    for _ in range(2):
        assert "is paused" in running.run("requeue", "asked-twice", "--wait").stderr
    running.run("crawl", "--name", "asked-twice")
    assert site.paths == ["/", "/"]


def test_offsets_need_one_group_and_a_retry_group_is_not_final(running):
    assert "one --group" in running.run("requeue", "any", "--from", "0:5", code=2).stderr
    assert "No order ends in retry_later" in running.run("requeue", "any", "--group", "retry-later", code=2).stderr
