"""Several commands that crawl in one data folder."""

import signal
import subprocess
import sys
import threading

import pytest

from tests.support.commands import BRISK
from tests.support.operating import endless_site
from tests.support.processes import eventually
from tests.support.web import page

pytestmark = pytest.mark.kafka

CAPTURED = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
TWO_LOOPS = """
import sys, crawlpipe

seen = []
note = crawlpipe.on_response(lambda page: seen.append(page.url))
short, long = (crawlpipe.crawl(url, processors=note, settings={"politeness.delay": 0.1}) for url in sys.argv[1:])
short, long = iter(short), iter(long)
urls = [next(short).url, next(long).url]
try:
    list(crawlpipe.crawl(sys.argv[1] + "other", processors=crawlpipe.on_response(lambda page: None)))
except crawlpipe.CrawlpipeError as error:
    print(error)
urls += [each.url for loop in (short, long) for each in loop]
print(len(urls), len(set(urls)), set(seen) == set(urls))
"""


def site_that_ends_when_told(web):
    site, ending = endless_site(web), threading.Event()
    endless = site.fallback
    site.fallback = lambda visit: page() if ending.is_set() else endless(visit)
    return site, ending


def states(local):
    return {each["name"]: each["state"] for each in local.json("list")["crawls"]}


def test_commands_that_agree_all_run_and_outlive_the_first_and_another_names_the_difference(local, web):
    (first, _), (second, ending), (third, _) = (site_that_ends_when_told(web) for _ in range(3))
    slowly = "--set", "politeness.delay=0.3"
    with local.started("crawl", first.url(), "--name", "first", *slowly, **CAPTURED) as holder:
        eventually(lambda: first.paths, 120)
        with local.started("crawl", second.url(), "--name", "second", "--out", "-", *slowly, **CAPTURED) as heir:
            with local.started("crawl", third.url(), "--name", "third", *slowly):
                eventually(lambda: second.paths and third.paths)
            differing = "--set", "network.max_requests=7", "--set", "network.proxy=http://me:hush@127.0.0.1:9"
            refusal = local.run("crawl", first.url("/x"), "--name", "fourth", *differing, code=1).stderr
            assert "network.max_requests is the default there, and 7 here; network.proxy is not the same" in refusal
            assert not any("hush" in each.read_text() for each in local.folder.glob("crawl-data/commands/*/*"))
            eventually(lambda: states(local) == {"first": "running", "second": "running", "third": "paused"})

            holder.send_signal(signal.SIGINT)
            assert holder.wait(60) == 130
            requests = len(first.requests), len(third.requests), len(second.paths)
            eventually(lambda: len(second.paths) > requests[2], 120)
            ending.set()
            local.run("set", "second", "politeness.delay=0")
            rows, said = heir.communicate(timeout=120)
    assert heir.returncode == 0 and "Paused the unfinished crawl first." in said
    assert (
        len(rows.splitlines()) == len(set(second.paths)) and (len(first.requests), len(third.requests)) == requests[:2]
    )


def test_two_loops_share_their_function_and_the_second_outlives_the_first(local, web):
    short, long = web.site({"/": page("/a"), "/a": page()}), web.site({"/": page(*range(60))})
    long.fallback = page()
    argv, env = [sys.executable, "-c", TWO_LOOPS, short.url(), long.url()], local.env
    ended = subprocess.run(argv, cwd=local.folder, env=env, capture_output=True, text=True, timeout=200)
    assert ended.returncode == 0, ended.stderr
    refusal, counts = ended.stdout.splitlines()
    assert "are other objects than these" in refusal and counts == "63 63 True"


def test_beside_up_with_no_workers_the_command_and_the_api_start_their_own(local, web):
    with local.started("up", "--workers", 0, stdout=subprocess.PIPE) as up:
        address = up.stdout.readline().strip()
        assert local.json("crawl", web.site({"/": page()}).url(), *BRISK)["done"] == 1
        script = f"import crawlpipe; print(len(list(crawlpipe.crawl({web.site({'/': page()}).url()!r}))))"
        argv = [sys.executable, "-c", script]
        assert subprocess.check_output(argv, cwd=local.folder, env=local.env, timeout=120) == b"1\n"
        (local.folder / "mine.py").write_text("")
        waiting = web.site({"/": page()}).url(), "--name", "waiting", "--workers", 0, "--set", "processors=mine.py"
        with local.started("crawl", *waiting):
            eventually(lambda: "waiting" in states(local))
            assert "mine.py there, and none here" in local.run("crawl", web.site().url(), code=1).stderr
        assert f"running at {address}" in local.run("crawl", "http://127.0.0.1:9/", "--port", 1234, code=1).stderr
