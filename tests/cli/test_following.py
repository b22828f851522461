import json
import signal
import subprocess

from tests.support.commands import BRISK
from tests.support.operating import ACTIVE, HOSTILE, Terminal
from tests.support.processes import eventually
from tests.support.web import html, page


def test_seed_wait_ends_with_the_totals(running, web):
    site = web.site({"/": page("a", "gone"), "/a": page()})
    ended = running.run("seed", site.url(), "--name", "awaited", "--wait", *BRISK)
    assert ended.stdout.splitlines()[0] == "awaited: finished, 3 pages" and "http_404 1" in ended.stdout
    assert "Crawl awaited: 1 seed, scope site, depth 20" in ended.stderr and "\x1b" not in ended.stderr


def test_tail_follows_one_crawls_results_until_ctrl_c(running, web):
    site = web.site()
    running.crawl("tailed", site.url("/first"))
    with running.started("tail", "failure", "--name", "tailed", "--from", "start", stdout=subprocess.PIPE) as tail:
        assert json.loads(tail.stdout.readline())["url"] == site.url("/first")
        running.crawl("not-tailed", site.url("/other"))
        running.crawl("tailed", site.url("/second"))
        assert json.loads(tail.stdout.readline())["url"] == site.url("/second")
        tail.send_signal(signal.SIGINT)
        assert tail.wait(60) == 130


def test_a_reader_that_closes_the_pipe_is_no_error(running):
    with running.started("status", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as status:
        status.stdout.close()
        assert (status.stderr.read(), status.wait()) == ("", 0)


def test_tail_escapes_a_pages_control_characters_on_a_terminal(running, web):
    site = web.site({"/": html(f"<meta charset=utf-8><title>{HOSTILE}</title>")})
    running.crawl("steering", site.url())
    arguments = ("tail", "successful", "--name", "steering", "--from", "start")
    with Terminal() as terminal, running.started(*arguments, stdout=terminal.device):
        eventually(lambda: terminal.text.endswith("\n"))
    (line,) = terminal.text.splitlines()
    assert not ACTIVE.search(line)
    assert HOSTILE in json.loads(line)["body"] and "\x1b]0;owned" in json.loads(line)["title"]
