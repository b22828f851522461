"""Commands that start the local broker. Each start takes seconds, so one test follows one folder through its life."""

import json
import re
import signal
import subprocess

import psutil

from tests.support.commands import BRISK
from tests.support.kafka import free_port
from tests.support.operating import Terminal, endless_site, request
from tests.support.processes import ended, eventually
from tests.support.web import page


def test_an_interrupted_crawl_leaves_no_process_is_paused_by_the_next_one_and_resumes_by_name(local, web):
    site, port = endless_site(web), free_port()
    del local.env["CRAWLPIPE_ALLOW_NETWORK"]
    crawl_until_ctrl_c(local, site)
    requested = len(site.requests)

    seen = local.json("status")
    assert [(each["name"], each["state"], each["open"] > 0) for each in seen["crawls"]] == [("first", "running", True)]
    assert seen["workers"] == [] and 0 < seen["disk"]["topic_bytes"] < seen["disk"]["folder_bytes"]

    second = local.run("crawl", web.site({"/": page()}).url(), "--name", "second", *BRISK)
    assert "Paused the unfinished crawl first." in second.stderr and "second: finished, 1 page" in second.stdout
    assert len(site.requests) == requested

    site.fallback = lambda _: page()
    resumed = local.run("crawl", "--name", "first", "--port", port, "--out", "-", *BRISK)
    rows = [json.loads(line) for line in resumed.stdout.splitlines()]
    assert {row["reason"] for row in rows} == {"http_200"} and len(rows) > requested
    assert "Using the addresses that the crawl first began with" in resumed.stderr
    assert f"127.0.0.1:{port}" in (local.folder / "crawl-data/kafka/server.properties").read_text()


def crawl_until_ctrl_c(local, site):
    arguments = ("crawl", site.url(), "--name", "first", "--http", 0, "--set", "politeness.delay=0.1")
    with Terminal() as terminal, local.started(*arguments, stdout=subprocess.PIPE, stderr=terminal.device) as crawl:
        eventually(lambda: re.search(r"first: [1-9]\d* done, \d+ queued, [\d.]+ pages/s", terminal.text), 120)
        eventually(lambda: f"Waiting for {site.address}: the crawl's delay of 0.1 s" in terminal.text)
        refusal = local.run("crawl", "http://127.0.20.2:9/", code=1).stderr
        assert f"network.allow is {site.authority} there, and 127.0.20.2:9 here" in refusal
        assert f"in use by crawlpipe process {crawl.pid}" in local.run("up", code=1).stderr
        port = int(re.search(r"status page is at http://127.0.0.1:(\d+)/", terminal.text)[1])
        eventually(lambda: request(port, "/healthz").text == "ok\n")

        started = psutil.Process(crawl.pid).children(recursive=True)
        assert any("crawlpipe.runtime.worker_main" in each.cmdline() for each in started)
        crawl.send_signal(signal.SIGINT)
        assert crawl.wait(60) == 130 and crawl.stdout.read() == ""
        assert all(ended(each.pid) for each in started)
    assert "the same command resumes" in terminal.text and "Traceback" not in terminal.text
    assert terminal.text.rindex("\x1b[?25h") > terminal.text.rindex("\x1b[?25l"), "The cursor is shown again."
