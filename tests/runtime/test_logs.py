import json
import logging

import pytest

from crawlpipe.runtime.logs import set_up_logs, tell_user, use_log_format
from tests.support.operating import ACTIVE, HOSTILE

log = logging.getLogger("crawlpipe.trial")


@pytest.fixture(autouse=True)
def own_root_logger(monkeypatch):
    monkeypatch.setattr(logging.root, "level", logging.root.level)
    monkeypatch.setattr("crawlpipe.runtime.logs._LIBRARIES", ())
    handlers, logging.root.handlers = logging.root.handlers, []
    yield
    logging.root.handlers = handlers


def written(capsys, format):
    logging.root.handlers = []
    set_up_logs(logging.INFO)
    use_log_format(format)
    log.warning("Saw %s.", HOSTILE + "\ud800", exc_info=ValueError(HOSTILE))
    tell_user(HOSTILE)
    return capsys.readouterr().err


def test_a_plain_log_lets_no_text_forge_a_line(capsys):
    text = written(capsys, "plain")
    first, *traceback, to_user = text.splitlines()
    assert " warning: Saw <img" in first and first.endswith("\\u000aforged line\\ud800.")
    assert traceback and all(line.startswith("    ") for line in traceback)
    assert to_user.endswith("\\u000aforged line") and not ACTIVE.search(text)


def test_a_json_log_has_one_object_a_line_and_keeps_the_text(capsys):
    text = written(capsys, "json")
    warned, to_user = map(json.loads, text.splitlines())
    assert warned.keys() == {"at", "pid", "level", "logger", "message", "exception"}
    assert (warned["level"], warned["message"]) == ("warning", f"Saw {HOSTILE}?.")
    assert (to_user["level"], to_user["message"]) == ("info", HOSTILE) and not ACTIVE.search(text)


def test_a_warning_that_repeats_is_written_once(capsys):
    logging.root.handlers = []
    set_up_logs(logging.INFO)
    for number in range(3):
        log.warning("Again %d.", number)
    log.warning("Another.")
    assert [line.partition(": ")[2] for line in capsys.readouterr().err.splitlines()] == ["Again 0.", "Another."]
