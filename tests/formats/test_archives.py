import tarfile
import time
from pathlib import Path

import pytest

from crawlpipe.kafka.produce.record_batches import partition_of
from crawlpipe.runtime.local.data_folder import FORMAT
from tests.formats.archive import HELD, HELD_HOST, NAME, OPEN, OPEN_HOST, ROUTES, brought_up
from tests.support.commands import Installation
from tests.support.processes import eventually


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
@pytest.mark.kafka
def test_a_data_folder_of_each_format_opens_and_resumes(format, tmp_path, web):
    with tarfile.open(Path(__file__).with_name(f"format-{format}.tar.xz")) as archive:
        if archive.getmember("crawl-data/format").mtime > time.time():
            pytest.skip("The clock stands before the archive's last requests, so their hosts are not yet due.")
        archive.extractall(tmp_path, filter="data")
    # One host's state must come from the topics, and the other's may come from its store.
    (tmp_path / f"crawl-data/workers/0/crawl.frontier-{partition_of(OPEN_HOST, 4)}.sqlite").unlink()
    installation, proxy = Installation(tmp_path), web.site(ROUTES)
    with brought_up(installation, proxy) as up:
        up.stdout.readline()
        eventually(lambda: proxy.visits(f"{OPEN}/flaky"))
        asked_under_hold = [path for path in proxy.paths if path.startswith(HELD)]
        installation.run("host", HELD_HOST, "--clear")
        eventually(lambda: installation.json("status", NAME)["crawls"][0]["state"] == "finished")
        rows = {row["url"]: row for row in installation.lines("export", NAME)}
    assert asked_under_hold == []
    assert [path for path in proxy.paths if "robots" not in path] == [
        f"{OPEN}/flaky",
        f"{HELD}/through",
        f"{HELD}/arrived",
    ]
    assert {url: row["reason"] for url, row in rows.items()} == {
        f"{OPEN}/": "http_200",
        f"{OPEN}/moved": "redirected",
        f"{OPEN}/flaky": "http_200",
        f"{OPEN}/private": "robots_disallowed",
        f"{OPEN}/private-too": "robots_disallowed",
        f"{HELD}/through": "redirected",
        f"{HELD}/arrived": "http_200",
    }
    assert rows[f"{OPEN}/flaky"]["attempt"] > 1
    assert [hop["url"] for hop in rows[f"{HELD}/arrived"]["chain"]] == [f"{OPEN}/moved", f"{HELD}/through"]
