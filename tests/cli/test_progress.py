"""The progress of a read of the log. `test_local` covers the display of a running crawl."""

import json
import logging
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

from crawlpipe.cli import progress
from crawlpipe.runtime.logs import LOG_FORMATS
from tests.support.operating import Terminal
from tests.support.processes import eventually

HIDE_CURSOR, SHOW_CURSOR, ERASE_LINE = "\x1b[?25l", "\x1b[?25h", "\x1b[2K"

# Reads until its standard input is closed.
READ = """
import sys
from crawlpipe.cli.progress import reader_with_progress

with reader_with_progress(None, to_stdout=True) as reader:
    reader.on_progress("[red]fetched", 0.25)
    print("a row", flush=True)
    sys.stdin.read()
"""


@contextmanager
def reading(stdout, stderr):
    argv, pipe = [sys.executable, "-c", READ], subprocess.PIPE
    with subprocess.Popen(argv, env={"TERM": "xterm"}, stdin=pipe, stdout=stdout, stderr=stderr, text=True) as process:
        yield process
    assert process.returncode == 0


def test_a_terminal_gets_a_live_line_that_is_erased_and_data_stays_on_standard_output():
    with Terminal() as terminal, reading(subprocess.PIPE, terminal.device) as process:
        eventually(lambda: "Reading [red]fetched: 25%\r" in terminal.text)
        assert process.communicate()[0] == "a row\n"
    assert "a row" not in terminal.text and terminal.text.endswith(ERASE_LINE)
    assert terminal.text.rindex(SHOW_CURSOR) > terminal.text.rindex(HIDE_CURSOR)


def test_nothing_is_drawn_between_rows_that_go_to_the_terminal():
    with Terminal() as terminal, reading(terminal.device, terminal.device):
        pass
    assert terminal.text == "a row\r\n"


def report_at(monkeypatch, *seconds):
    """Reports a read's progress at each of these times. Each second is one percent."""
    now = 0
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: now))
    with progress.reader_with_progress(None) as reader:
        for now in seconds:
            reader.on_progress("fetched", now / 100)


def test_a_file_gets_a_plain_line_now_and_then(monkeypatch, capsys):
    report_at(monkeypatch, 1, 6, 7, 12, 100)
    assert capsys.readouterr() == ("", "Reading fetched: 6%\nReading fetched: 12%\n")


def test_json_logs_stay_json_on_a_terminal(monkeypatch, capsys):
    handler = logging.NullHandler()
    handler.setFormatter(LOG_FORMATS["json"]())
    monkeypatch.setattr(logging.root, "handlers", [handler])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    report_at(monkeypatch, 6)
    assert json.loads(capsys.readouterr().err)["message"] == "Reading fetched: 6%"
