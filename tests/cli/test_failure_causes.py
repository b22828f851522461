import subprocess
from itertools import islice
from unittest.mock import AsyncMock

from crawlpipe.cli import failure_causes
from crawlpipe.monitoring.crawl_status import CrawlStatus
from tests.support.commands import BRISK
from tests.support.web import page


def test_a_crawl_with_no_success_gives_an_example_of_each_reason(running, web):
    site, dead = web.site(), web.dead_site()
    ended = running.run("crawl", site.url("/gone"), dead.url(), "--name", "fruitless", *BRISK)
    _, _, causes = ended.stderr.partition("No page was successful.")
    assert f"  {site.url('/gone')}: http_404." in causes
    assert f"  {dead.url()}: connect_error." in causes and "connection refused" in causes


def test_no_examples_are_given_once_a_page_has_succeeded(running, web):
    site = web.site({"/": page("gone")})
    ended = running.run("seed", site.url(), "--name", "fruitful", "--wait", *BRISK)
    assert "http_404 1" in ended.stdout and "No page was successful" not in ended.stderr


def test_a_robots_txt_that_cannot_be_fetched_is_reported_while_the_pages_wait(running, web):
    dead = web.dead_site()
    arguments = ("seed", dead.url(), "--name", "put-off", "--wait", "--set", "retry.backoff=600")
    with running.started(*arguments, stderr=subprocess.PIPE) as process:
        reported = next(line for line in islice(process.stderr, 12) if "tried again" in line)
    running.run("cancel", "put-off")
    assert reported.startswith(f"{dead.url('/robots.txt')}: connect_error.") and "connection refused" in reported


async def test_a_blocked_address_comes_with_the_command_that_tries_it_again(monkeypatch, capsys):
    monkeypatch.setattr(failure_causes, "_examples", AsyncMock(return_value={"blocked_address": "An example."}))
    totals = {"successful": {}, "failure": {}, "disregard": {"blocked_address": 1}}
    await failure_causes.report_failure_causes(None, CrawlStatus("c", "finished", 1, 0, 0.0, None, totals, {}, {}, []))
    assert "`crawlpipe requeue c --reason blocked_address --allow-network CIDR` does." in capsys.readouterr().err
