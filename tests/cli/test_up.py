import json
import signal
import subprocess
from types import SimpleNamespace

import psutil
import pytest

from tests.support.commands import BRISK, Installation
from tests.support.kafka import free_port
from tests.support.operating import ACTIVE, HOSTILE, QUOTING_PROCESSOR, page_port, request, samples
from tests.support.processes import eventually
from tests.support.web import page, status


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    installation = Installation(folder := tmp_path_factory.mktemp("up"))
    installation.env["CRAWLPIPE_LOG_FORMAT"] = "json"
    (folder / "quoting.py").write_text(QUOTING_PROCESSOR)
    log, port = folder / "log", free_port()
    arguments = ("up", "--port", port, "--workers", 2, "--http", 0, "--set", "processors=quoting.py")
    with log.open("w") as stderr, installation.started(*arguments, stdout=subprocess.PIPE, stderr=stderr) as process:
        assert process.stdout.readline() == f"127.0.0.1:{port}\n"
        del installation.env["CRAWLPIPE_LOG_FORMAT"]
        yield SimpleNamespace(installation=installation, pid=process.pid, log=log, port=page_port(log))
    assert process.returncode == 0


def workers_of(up):
    eventually(lambda: request(up.port, "/healthz").status == 200)
    return [each for each in psutil.Process(up.pid).children() if "crawlpipe.runtime.worker_main" in each.cmdline()]


def logged(up):
    return [json.loads(line) for line in up.log.read_text().split("\n")[:-1]]


def test_crawl_uses_a_running_up_whose_metrics_cover_its_workers(up, web):
    workers, site = workers_of(up), web.site({"/": page("gone")})
    assert up.installation.json("crawl", site.url(), "--name", "shared", *BRISK)["done"] == 2
    assert workers_of(up) == workers

    def results():
        return samples(request(up.port, "/metrics").text, "crawlpipe_results_total")

    eventually(lambda: results().get(("shared", "successful")) == results().get(("shared", "failure")) == 1)
    text = request(up.port, "/metrics").text
    assert samples(text, "crawlpipe_workers")[("fetch",)] == 2
    if psutil.LINUX:
        memory = samples(text, "crawlpipe_worker_memory_bytes")
        assert memory.keys() == {("0",), ("1",)} and min(memory.values()) > 10**7


def test_a_child_worker_logs_json_in_which_a_pages_text_is_escaped(up, web):
    site = web.site({"/quoted": status(200, "Content-Type: text/plain; charset=utf-8", body=HOSTILE)})
    up.installation.crawl("quoted", site.url("/quoted"))
    (entry,) = eventually(lambda: [each for each in logged(up) if "exception" in each])
    assert entry["pid"] in [each.pid for each in workers_of(up)] and HOSTILE in entry["exception"]
    assert not ACTIVE.search(up.log.read_text())


def test_health_fails_while_a_worker_hangs_and_a_killed_one_is_replaced(up, web):
    hanging, other = workers_of(up)
    hanging.send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: f"-{hanging.pid} is not taking part" in request(up.port, "/healthz").text)
        assert request(up.port, "/healthz").status == 503
    finally:
        hanging.kill()
    workers = workers_of(up)
    assert len(workers) == 2 and other in workers and hanging not in workers
    assert any(f"The worker {hanging.pid} has died" in each["message"] for each in logged(up))
    assert up.installation.crawl("afterwards", web.site({"/": page()}).url())["done"] == 1
