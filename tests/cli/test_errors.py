import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import COMMAND, Installation
from tests.support.operating import ACTIVE
from tests.support.web import page


def sentence(stderr):
    (line,) = stderr.splitlines()
    assert line.startswith("crawlpipe: ")
    return line


def test_help_imports_neither_faust_nor_what_only_a_display_needs():
    ended = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert "dashboard" in ended.stdout and "crawlpipe.runtime.services" in imported
    assert not imported & {"faust", "aiohttp.web", "prometheus_client", "rich"}


def test_the_bare_command_lists_the_commands(tmp_path):
    assert "\n  crawl " in Installation(tmp_path).run(code=2).stderr


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["crawl", "a.example", "--set", "politeness.dely=1"], 2, "did you mean politeness.delay?"),
        (["set", "news", "politeness.delay=soon"], 2, "politeness.delay"),
        (["set", "news", "network.max_requests=512"], 2, "network.max_requests is a worker's own setting"),
        (["set", "news"], 2, "KEY=VALUE"),
        (["worker", "--set", "processors=no_such_module:check"], 2, "no_such_module"),
        (["status"], 1, "There is no crawl in crawl-data"),
        (["seed", "--seeds", "gone\x1b[2J\n.txt"], 2, "gone\\u001b[2J\\u000a.txt"),
    ],
)
def test_a_mistake_gets_one_sentence_and_starts_nothing(tmp_path, arguments, code, words):
    assert words in sentence(Installation(tmp_path).run(*arguments, code=code).stderr)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["host", "a.example", "--delay", "nan"], "not a number of seconds"),
        (["host", "no host\x1b[2J"], "is no hostname"),
        (["status", "news", "more\x1b[2J"], "unexpected extra argument"),
        (["stauts"], "did you mean `crawlpipe status`?"),
        (["http://127.0.0.1/\x1b[2J"], "did you mean `crawlpipe crawl http://127.0.0.1/"),
        (["zzz"], "No such command 'zzz'."),
        (["dashboard", "--http", "everywhere"], "is not PORT or HOST:PORT"),
        *((["up", f"--port={port}"], "1<=x<=65535") for port in (-1, 0, 65536)),
    ],
)
def test_a_wrong_argument_is_named_and_stays_text(tmp_path, arguments, words):
    stderr = Installation(tmp_path).run(*arguments, code=2).stderr
    assert words in stderr and not ACTIVE.search(stderr)


def test_an_unreachable_broker_gets_one_sentence(tmp_path, web):
    address = web.dead_site().authority
    assert address in sentence(Installation(tmp_path, address).run("status", code=1).stderr)


def test_a_busy_http_port_is_refused_before_a_broker_starts(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        ended = Installation(tmp_path).run("up", "--http", port, code=1)
    assert f"cannot listen on 127.0.0.1:{port}" in sentence(ended.stderr)
    assert not list(tmp_path.iterdir())


def test_a_bad_processor_path_ends_a_crawl_as_wrong_usage(installation, web):
    ended = installation.run("crawl", web.site().url(), "--workers", 2, "--set", "processors=no_such_module", code=2)
    assert len([line for line in ended.stderr.splitlines() if line.startswith("crawlpipe: ")]) == 1
    assert "no_such_module" in ended.stderr and "Traceback" not in ended.stderr


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="There is no /dev/full.")
def test_a_full_disk_gets_one_sentence(running, web):
    running.crawl("no-room", web.site({"/": page()}).url())
    with (
        open("/dev/full", "w") as full,
        running.started("export", "no-room", stdout=full, stderr=subprocess.PIPE) as process,
    ):
        assert "disk is full" in sentence(process.stderr.read())
        assert process.wait() == 1
