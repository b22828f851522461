"""The history commands on a crawl with documents and passes, on Kafka."""

import csv
import re

import pandas
import pytest
from warcio.archiveiterator import ArchiveIterator

from crawlpipe import topology
from crawlpipe.history.explain.explainer import explain_url
from crawlpipe.history.log.live_results import open_live_results
from tests.support.commands import BRISK
from tests.support.processes import eventually
from tests.support.web import Web, html, redirect, status

DOCUMENTS = ["--set", "output.documents=true"]


def article(text, *links):
    menu, etag = "".join(f'<a href="{link}">x</a>' for link in links), f'"{hash(text)}"'
    whole = html(f"<title>{text}</title><nav>{menu}</nav><main><p>{text}</p></main>", f"ETag: {etag}")
    return lambda visit: status(304) if visit.headers.get("if-none-match") == etag else whole


def small_site(web):
    pages = {f"/{name}": article(f"All about {name}.") for name in ("edited", "gone", "new")}
    return web.site({"/": article("Welcome.", "/edited", "/gone", "/old"), "/old": redirect(301, "/new"), **pages})


def texts(installation, name):
    return [(row["url"], row["main_text"]) for row in installation.lines("export", name, "--view", "documents")]


@pytest.fixture(scope="module")
def site(running):
    with Web() as web:
        site = small_site(web)
        ended = running.run(
            "crawl", site.url(), "--name", "kept", *BRISK, *DOCUMENTS, "--view", "documents", "--out", "-"
        )
        site.first, site.since = ended.stdout.splitlines(), re.search(r"--from (\S+)", ended.stderr)[1]
        site.routes |= {"/edited": article("Edited."), "/gone": status(404)}
        site.totals = running.json("refresh", "kept")
        site.request_count = len(site.requests)
        yield site


def test_the_changes_go_on_from_the_documents_in_every_format(running, site):
    export = ["export", "kept", "--view", "changes", "--from", site.since]
    edited, gone = running.lines(*export)
    assert (len(site.first), edited["change"], edited["main_text"]) == (4, "changed", "Edited.")
    assert gone == {"crawl": "kept", "url": site.url("/gone"), "change": "removed"}
    running.run(*export, "--fields", "change,title", "--out", "changes.csv")
    with (running.folder / "changes.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file)) == [["change", "title"], ["changed", "Edited."], ["removed", ""]]
    ended = running.run(*export, "--host", site.address, "--out", "changes.parquet")
    assert list(pandas.read_parquet(running.folder / "changes.parquet")["change"]) == ["changed", "removed"]
    assert running.lines(*export[:-1], re.search(r"--from (\S+)", ended.stderr)[1]) == []
    assert running.lines(*export, "--host", "other.example") == []


def test_documents_of_a_crawl_without_them_are_an_error_before_any_request(running, web):
    site = web.site({"/": html("")})
    crawl = ["crawl", site.url(), "--name", "plain", *BRISK]
    assert "--preset index" in running.run(*crawl, "--view", "documents", "--out", "-", code=2).stderr
    assert site.requests == []
    running.run(*crawl)
    assert "--preset index" in running.run("export", "plain", "--view", "documents", code=1).stderr


def test_audit_and_warc_have_the_requests_of_all_passes(running, site):
    assert [host["requests"] for host in running.json("audit", "kept")["hosts"]] == [site.request_count]
    running.run("export", "kept", "--out", "kept.warc.gz")
    with (running.folder / "kept.warc.gz").open("rb") as file:
        kinds = [record.rec_type for record in ArchiveIterator(file)]
    assert (kinds.count("response"), kinds.count("revisit")) == (site.request_count - 2, 2)


def test_explain_shows_the_latest_pass_and_how_a_redirects_target_is_reached(running, site):
    edited, new = (running.using(lambda p, at=at: explain_url(p, site.url(at), "kept")) for at in ("/edited", "/new"))
    (visit,) = edited.visits
    assert [each.status for each in visit.tries if each.status] == [200]
    assert (visit.tries[0].turn, visit.ordered) == (0, None)
    assert "not_modified" in new.summary
    assert [step.how for step in new.path] == ["seed", "link", "redirect"]
    assert [hop.url for hop in new.series] == [site.url("/old"), site.url("/new")]


def test_live_results_are_those_of_the_latest_pass(running, site):
    async def count(pipeline):
        await pipeline.refresh_tables()
        with open_live_results(pipeline, "kept 0") as results:
            return [sum([len(records) async for records in results.read_new()]) for _ in range(2)]

    assert running.using(count) == [site.totals["done"], 0]


@pytest.mark.parametrize("topic", ["fetched", "seeds", "orders"])
def test_a_replay_begins_at_its_first_pass_and_ends_with_the_same_documents(running, site, topic):
    before = len(site.requests)
    running.run("set", "kept", "refresh.every=100000")
    for _ in range(2 if topic == "fetched" else 1):
        running.run("replay", "kept", "--topic", topic, "--as", f"kept-{topic}", "--wait")

    async def stored(pipeline):
        await pipeline.crawls.refresh()
        return pipeline.crawls.named(f"kept-{topic}")

    copy = running.using(stored)
    assert (copy.latest_pass.number, copy.settings.refresh.every) == (0, None)
    assert texts(running, copy.name) == texts(running, "kept") != []
    assert (len(site.requests) == before) == (topic == "fetched")


def test_prune_keeps_only_the_latest_pass_and_forget_keeps_the_documents_unless_told(installation, web):
    site, run = small_site(web), installation.run

    def sources(topic):
        return {(each["url"], each["status"]) for each in installation.values(topic)}

    async def offsets_of_updates(pipeline):
        await pipeline.has_topics("documents")
        return await pipeline.offsets.starts("document-updates"), await pipeline.offsets.committed(topology.DOCUMENTS)

    with installation.started("worker"):
        installation.crawl("docs", site.url(), *DOCUMENTS, "--set", "refresh.every=100000")
        site.routes["/edited"] = article("Edited.")
        pages = installation.json("refresh", "docs")["done"]
        run("prune", "--before", "end")
        assert sources("successful") == {(site.url("/edited"), 200)} and installation.records("seeds") == []
        assert not any(
            b'"pass_number"' not in each.value
            for each in installation.records("fetched")
            if b"/robots" not in each.value
        )
        assert len(installation.lines("export", "docs")) == pages
        assert "--partial" in run("export", "docs", "--view", "links", code=1).stderr

        site.routes["/gone"] = status(429, "Retry-After: 600")
        with installation.started("refresh", "docs"):
            eventually(lambda: any(each["status"] == 429 for each in installation.values("retry-later")))
    run("prune", "--before", "end")
    assert sources("successful") == set()
    starts, committed = installation.using(offsets_of_updates)
    assert starts == committed and any(starts.values())
    assert len(installation.lines("export", "docs")) == installation.json("status", "docs")["crawls"][0]["done"] > 0
    assert len(documents := texts(installation, "docs")) == 4

    requests = len(site.requests)
    assert "`crawlpipe forget docs --documents` removes" in run("forget", "docs").stdout
    assert texts(installation, "docs") == documents
    assert "documents are removed" in run("forget", "docs", "--documents").stdout
    rows = installation.lines("export", "docs", "--view", "changes", "--from", "start")
    assert [(row["url"], row["change"]) for row in rows] == [(url, "removed") for url, _ in documents]
    assert len(site.requests) == requests
