"""The recipe of docs/cluster.md for crawls with processors of their own, as it is written there."""

import shlex
import shutil
import subprocess

import pytest

from tests.docs.generate import ROOT
from tests.docs.reading import code_blocks
from tests.support.commands import COMMAND
from tests.support.processes import eventually
from tests.support.web import page

TEAM = "from crawlpipe import on_response\n@on_response\ndef parse(page): page.data[__name__] = True"


@pytest.mark.skipif(not shutil.which("kcat"), reason="kcat is not installed")
def test_kcat_alone_starts_two_crawls_with_different_processors_on_one_worker(installation, web):
    shop, paper = (web.site({"/": page("more"), "/more": page()}) for _ in range(2))
    for name in ("shop.py", "news.py"):
        (installation.folder / name).write_text(TEAM)
    (recipe,) = [each for each in code_blocks((ROOT / "docs/cluster.md").read_text(), ["sh"]) if "use=" in each]
    worker, _, script = recipe.partition(" &\n")
    script = script.replace("https://a.example/", shop.url()).replace("https://b.example/", paper.url())
    script = script.replace("crawlpipe ", f"{shlex.join(COMMAND)} ").replace(" crawl.", f" {installation.prefix}")

    with installation.started(*worker.split()[1:]):
        subprocess.run(["sh", "-ec", script], env=installation.env, check=True, timeout=60)
        eventually(lambda: sum(each["event"] == "finished" for each in installation.values("events")) == 2)
    assert sorted((row["crawl"], row["url"], row["data"]) for row in installation.values("successful")) == [
        *(("monday-papers", paper.url(path), {"news": True}) for path in ("/", "/more")),
        *(("monday-shops", shop.url(path), {"shop": True}) for path in ("/", "/more")),
    ]
