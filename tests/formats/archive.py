"""Writes the data folder that later versions must open and resume: `python -m tests.formats.archive`.

Once a format is released, its archive never changes. A new format gets a new file beside it.
"""

import subprocess
import tarfile
import tempfile
from pathlib import Path

from crawlpipe.runtime.local.data_folder import FORMAT
from tests.support.commands import Installation
from tests.support.kafka import free_port
from tests.support.processes import eventually
from tests.support.web import Web, page, redirect, status, text

NAME = "archived"
# The test's server is the proxy for both hosts, so the stored URLs need no port to be free.
OPEN_HOST, HELD_HOST = "127.0.62.1", "127.0.62.2"
OPEN, HELD = f"http://{OPEN_HOST}", f"http://{HELD_HOST}"
ROUTES = {
    f"{OPEN}/robots.txt": text("User-agent: *\nDisallow: /private\n"),
    f"{OPEN}/": page("moved", "flaky", "private"),
    f"{OPEN}/moved": redirect(302, f"{HELD}/through"),
    f"{OPEN}/flaky": page("/", "private-too"),
    f"{HELD}/through": redirect(301, "/arrived"),
    f"{HELD}/arrived": page(),
}
_SETTINGS = ["scope.mode=any", "politeness.delay=0.05", "retry.backoff=3", "retry.attempts=10"]
_KEPT = ("format", "kafka/data", "workers/0")


def brought_up(installation, proxy):
    arguments = "--port", free_port(), "--set", f"network.proxy={proxy.origin}"
    return installation.started("up", *arguments, stdout=subprocess.PIPE)


def write_unfinished_crawl(installation):
    """It stops with a redirect series half done, a retry put aside, and a host on hold."""
    with Web() as web, brought_up(installation, web.site(ROUTES | {f"{OPEN}/flaky": status(503)})) as up:
        up.stdout.readline()
        installation.run("host", HELD_HOST, "--hold")
        installation.run("seed", f"{OPEN}/", "--name", NAME, *(f"--set={each}" for each in _SETTINGS))
        eventually(lambda: _counts(installation) == (3, 2, True))


def _counts(installation):
    (crawl,) = installation.json("status", NAME)["crawls"]
    return crawl["done"], crawl["open"], "retry_later" in crawl["retries"]


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main():
    path = Path(__file__).with_name(f"format-{FORMAT}.tar.xz")
    with tempfile.TemporaryDirectory() as folder:
        write_unfinished_crawl(Installation(Path(folder)))
        with tarfile.open(path, "w:xz") as archive:
            for name in _KEPT:
                archive.add(Path(folder, "crawl-data", name), f"crawl-data/{name}", filter=_anonymous)
    print(f"Wrote {path.name}: {path.stat().st_size:,} bytes.")


if __name__ == "__main__":
    main()
