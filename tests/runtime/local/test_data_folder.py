import os
import subprocess
import sys

import pytest

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.data_folder import (
    FORMAT,
    FolderBusy,
    FolderHolder,
    claim_worker_folder,
    folder_holder,
    lock_folder,
)

HOLDER = """
import pathlib, sys
from crawlpipe.runtime.local.data_folder import lock_folder
with lock_folder(pathlib.Path(sys.argv[1]), "up") as held:
    held.publish("127.0.0.1:1")
    print(flush=True)
    sys.stdin.read()
"""


def test_looking_at_a_folder_does_not_create_it(tmp_path):
    assert folder_holder(tmp_path / "data") is None
    assert not (tmp_path / "data").exists()


def test_others_see_the_holder_and_then_its_address(tmp_path):
    with lock_folder(tmp_path, "crawl") as held:
        assert folder_holder(tmp_path) == FolderHolder(None, "crawl", os.getpid())
        held.publish("127.0.0.1:19092")
        assert folder_holder(tmp_path) == FolderHolder("127.0.0.1:19092", "crawl", os.getpid())
    assert folder_holder(tmp_path) is None


def test_a_folder_is_busy_until_its_holder_is_killed(tmp_path):
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", HOLDER, tmp_path], stdin=pipe, stdout=pipe) as holder:
        holder.stdout.readline()
        with pytest.raises(FolderBusy, match=rf"process {holder.pid} \(up\)"), lock_folder(tmp_path, "crawl"):
            pass
        assert folder_holder(tmp_path) == FolderHolder("127.0.0.1:1", "up", holder.pid)
        holder.kill()
    assert folder_holder(tmp_path) is None
    with lock_folder(tmp_path, "read"):
        assert folder_holder(tmp_path) == FolderHolder(None, "read", os.getpid())


def test_a_folder_of_format_1_is_upgraded_when_it_is_locked(tmp_path):
    (tmp_path / "format").write_text("1\n")
    with lock_folder(tmp_path, "status"):
        assert (tmp_path / "format").read_text() == "2\n"


def test_a_new_folder_is_private_and_states_its_format(tmp_path):
    with lock_folder(tmp_path / "data", "up"):
        assert (tmp_path / "data").stat().st_mode & 0o077 == 0
        assert (tmp_path / "data/format").read_text() == f"{FORMAT}\n"


@pytest.mark.parametrize("enter", [lambda folder: lock_folder(folder, "up"), claim_worker_folder])
@pytest.mark.parametrize(("stamp", "cause"), [(str(FORMAT + 1), "upgrade"), ("A4", "not a crawlpipe data folder")])
def test_a_format_that_cannot_be_read_is_refused_and_left_alone(tmp_path, enter, stamp, cause):
    (tmp_path / "format").write_text(stamp)
    with pytest.raises(CrawlpipeError, match=cause), enter(tmp_path):
        pass
    assert (tmp_path / "format").read_text() == stamp


def test_a_file_is_no_data_folder(tmp_path):
    (tmp_path / "data").write_text("")
    with pytest.raises(CrawlpipeError, match="a file is in the way"), lock_folder(tmp_path / "data", "up"):
        pass


def test_errors_of_the_holder_s_own_pass_through_unchanged(tmp_path):
    with pytest.raises(BrokenPipeError), lock_folder(tmp_path, "up"), claim_worker_folder(tmp_path):
        raise BrokenPipeError


def test_a_worker_gets_the_first_store_that_is_free(tmp_path):
    with claim_worker_folder(tmp_path) as first, claim_worker_folder(tmp_path) as second:
        assert (first, second) == (tmp_path / "workers/0", tmp_path / "workers/1")
        (first / "kept").write_text("warm")
    with claim_worker_folder(tmp_path) as again:
        assert (again / "kept").read_text() == "warm"
