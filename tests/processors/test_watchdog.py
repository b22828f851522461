import signal
import subprocess
import sys

import pytest

PROGRAM = """
import ctypes, os, signal, time
from crawlpipe.processors.watchdog import Watchdog
watchdog = Watchdog(1)
watchdog.arm()
{}
watchdog.stop()
"""


def run(line):
    return subprocess.run([sys.executable, "-c", PROGRAM.format(line)], capture_output=True, text=True, timeout=60)


def test_a_process_whose_gil_is_kept_is_killed_and_shows_where():
    ended = run("ctypes.PyDLL(None).pause(); ctypes.PyDLL(None).pause()")
    assert ended.returncode == -signal.SIGKILL
    assert "has been stuck for 1 s" in ended.stderr
    assert 'File "<string>", line 6' in ended.stderr


@pytest.mark.parametrize(
    "line",
    [
        "watchdog.disarm(); time.sleep(2)",
        "for _ in range(20): time.sleep(0.1); watchdog.arm()",
        "os.system(f'kill -STOP {os.getpid()}; sleep 2; kill -CONT {os.getpid()}')",
    ],
    ids=["disarmed", "reporting", "stopped"],
)
def test_any_other_is_left_alone(line):
    assert run(line).returncode == 0
