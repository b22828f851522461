"""Processors that crash, hang or are slow, in real workers on real Kafka."""

import json
import subprocess
import threading

import crawlpipe
from tests.support.api import briskly
from tests.support.commands import BRISK
from tests.support.jobs import BAD_PROCESSORS
from tests.support.processes import eventually
from tests.support.web import Reply, page, redirect, status

PROCESSORS = ("--set", f"processors={BAD_PROCESSORS}")


def site_with(web, *paths):
    site = web.site({"/": page("first", *paths, "last"), "/robots.txt": status(404)})
    site.fallback = lambda visit: redirect(302, "/") if visit.path.startswith("/on_redirect/") else page()
    return site


def crawl(installation, site, *settings):
    """Returns each path's result, and how many workers died."""
    ended = installation.run("crawl", site.url(), "--workers=1", "--out=out.jsonl", *PROCESSORS, *BRISK, *settings)
    results = map(json.loads, (installation.folder / "out.jsonl").read_text().splitlines())
    return {each["url"].removeprefix(site.origin): each for each in results}, ended.stderr.count("has died")


def failures(results):
    assert [results[path]["reason"] for path in ("/", "/first", "/last")] == ["http_200"] * 3
    return {path: (each["reason"], each["detail"]) for path, each in results.items() if each["group"] == "failure"}


def test_a_processor_that_crashes_at_any_point_fails_those_pages_alone_and_costs_one_worker(installation, web):
    names = {"/before_fetch/crash": "before", "/on_response/crash": "response", "/on_redirect/crash": "redirect"}
    site = site_with(web, *names)
    results, deaths = crawl(installation, site)
    assert failures(results) == {
        path: ("processor_error", f"bad_processors:{name} crashed the interpreter, with signal 11, on {site.url(path)}")
        for path, name in names.items()
    }
    assert deaths == 1


def test_a_processor_that_never_returns_fails_those_pages_alone(installation, web):
    names = {"/before_fetch/await": "before", "/on_redirect/loop": "redirect", "/on_response/gil": "response"}
    site = site_with(web, *names)
    results, deaths = crawl(installation, site, "--set=classify.timeout=1")
    late = "did not return within classify.timeout, 1 s,"
    assert failures(results) == {
        path: ("processor_error", f"bad_processors:{name} {late} on {site.url(path)}") for path, name in names.items()
    }
    assert deaths == 1


def test_a_plain_function_that_outlasts_the_session_costs_no_lease_and_keeps_its_module_state(installation, web):
    """The request beside it would be aborted and repeated if the lease were lost."""
    slow, beside = site_with(web, "/on_response/slow"), web.site({"/": Reply(page(), wait=12)})
    results, deaths = crawl(installation, slow, beside.url())
    assert (failures(results), deaths, beside.paths) == ({}, 0, ["/"])
    assert [each["data"]["visits"] for each in results.values()] == [1] * 5


def test_no_page_is_blamed_for_a_worker_that_is_killed_inside_a_processor(installation, web):
    (installation.folder / "mine.py").write_text(
        "import os, pathlib, time, crawlpipe\n"
        "@crawlpipe.on_response\n"
        "def stall(page):\n"
        "    if page.url.endswith('/first') and not os.path.exists('stalled'):\n"
        "        pathlib.Path('stalled').touch()\n"
        "        time.sleep(600)\n"
        "    page.data['parent'] = os.getppid()\n"
    )
    site, worker = site_with(web), ("worker", "--set", "processors=mine.py")
    with installation.started(*worker, stderr=subprocess.DEVNULL) as killed:
        installation.run("seed", site.url(), *BRISK)
        eventually((installation.folder / "stalled").exists)
        killed.kill()
    with installation.started(*worker, stderr=subprocess.DEVNULL) as successor:
        (finished,) = eventually(lambda: [each for each in installation.values("events") if "totals" in each])
    assert (finished["totals"]["successful"], finished["pages"]) == ({"http_200": 3}, 3)
    (first,) = [each for each in installation.values("successful") if each["url"] == site.url("/first")]
    assert first["data"] == {"parent": successor.pid}


def test_a_function_of_the_callers_that_never_returns_fails_that_page_alone(installation, web):
    site, over = site_with(web, "/bad"), threading.Event()

    @crawlpipe.on_response
    def hang(page):
        if page.url.endswith("/bad"):
            over.wait()

    try:
        found = list(crawlpipe.crawl(site.url(), processors=hang, **briskly(installation, **{"classify.timeout": 1})))
    finally:
        over.set()
    assert {each.url: each.reason for each in found} == {
        **dict.fromkeys(map(site.url, ("/", "/first", "/last")), "http_200"),
        site.url("/bad"): "processor_error",
    }
