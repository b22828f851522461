"""The command line of each crawler for the same job: obey robots.txt, use no delay, and write every page."""

import importlib.util
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.nginx import NETWORK

RIVALS = Path(__file__).parent / "rivals"
CRAWLPIPE = [sys.executable, "-m", "crawlpipe"]
CRAWL = [*CRAWLPIPE, "crawl", "--allow-network", NETWORK, "--name", "benchmark"]
NO_DELAY = ["--set", "politeness.delay=0"]
JOBS = {
    "manuals": [*CRAWL, *NO_DELAY, "--set", "politeness.connections=8"],
    "real": [*CRAWL, *NO_DELAY, "--depth", "1"],
    "markdown": [*CRAWL, *NO_DELAY, "--depth", "1", "--set", "output.main_text=markdown"],
}

Crawlers = dict[str, list[object]]  # Seeds go at the end of each command.


def with_bare_loop(job: str) -> Crawlers:
    return {"crawlpipe": JOBS[job], "bare loop": [sys.executable, RIVALS / "bare.py", job]}


def with_rivals(job: str, folder: Path) -> Crawlers:
    """Adds those that can run here."""
    found = with_bare_loop(job)
    if shutil.which("go"):
        subprocess.run(["go", "build", "-o", folder / "colly", "."], cwd=RIVALS / "colly", check=True)
        found["Colly"] = [folder / "colly", job]
    for name, script in (("Scrapy", "spider.py"), ("Crawlee", "crawlee_crawler.py")):
        if importlib.util.find_spec(name.lower()):
            found[name] = [sys.executable, RIVALS / script, job]
    return found
