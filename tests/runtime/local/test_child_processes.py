import os
import signal
import subprocess
import sys

import psutil
import pytest

from crawlpipe.runtime.local.child_processes import ChildProcess, stop_all
from tests.support.processes import ended, eventually

PARENT = """
import sys, threading
from crawlpipe.runtime.local.child_processes import ChildProcess
children = []
thread = threading.Thread(target=lambda: children.append(ChildProcess(["sh", "-c", sys.argv[1]])))
thread.start()
thread.join()
sys.stdin.read()
"""


def shell(script):
    """A child that has run as far as its first line of output, and that line."""
    child = ChildProcess(["sh", "-c", script], stdout=subprocess.PIPE)
    with child.process.stdout as output:
        return child, output.readline()


@pytest.mark.parametrize("script", ["echo $$; exec sleep 100", "trap '' TERM; sleep 100 & echo $!; wait"])
def test_children_and_theirs_end_when_the_parent_is_killed(script):
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", PARENT, script], stdin=pipe, stdout=pipe) as parent:
        pid = int(parent.stdout.readline())
        eventually(lambda: psutil.Process(parent.pid).num_threads() == 1)
        assert not ended(pid)
        parent.kill()
    eventually(lambda: ended(pid))


def test_a_child_is_outside_the_group_that_ctrl_c_reaches():
    child, _ = shell("echo; exec sleep 100")
    assert os.getpgid(child.process.pid) != os.getpgrp()
    child.kill()


def test_stopping_asks_first_and_then_kills_the_whole_group():
    polite, _ = shell("echo; exec sleep 100")
    stubborn, grandchild = shell("trap '' TERM; sleep 100 & echo $!; wait")
    stop_all([polite, stubborn], 0.3)
    assert (polite.process.returncode, stubborn.process.returncode) == (-signal.SIGTERM, -signal.SIGKILL)
    eventually(lambda: ended(int(grandchild)))


def test_a_failed_start_leaves_no_process_behind(tmp_path):
    before = set(psutil.Process().children())
    with pytest.raises(FileNotFoundError):
        ChildProcess([str(tmp_path / "missing")])
    assert set(psutil.Process().children()) <= before
