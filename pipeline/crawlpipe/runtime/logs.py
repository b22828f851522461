"""A process's log: plain lines or JSON, on standard error."""

import logging
import sys
import time

import orjson

from crawlpipe.model.display_text import escape_controls
from crawlpipe.model.messages import printable, rfc3339

QUIET_SECONDS = 10.0
MAX_KINDS = 1000
MAX_FIELD_CHARS = 20_000

# They report, as errors, much that they then mend. What they cannot mend reaches the caller as an exception.
_LIBRARIES = ("aiokafka", "faust", "mode", "asyncio")


class _Sparing(logging.Filter):
    """Lets each kind of warning through once in a while, since a fault may repeat for every page or every retry."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[object, float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        kind, now = (record.name, record.lineno), time.monotonic()
        if record.levelno < logging.WARNING:
            return True
        if now < self._last.get(kind, -QUIET_SECONDS) + QUIET_SECONDS:
            return False
        self._last = (self._last if len(self._last) < MAX_KINDS else {}) | {kind: now}
        return True


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{self.formatTime(record, '%Y-%m-%dT%H:%M:%S')} {record.levelname.lower()}: {record.getMessage()}"]
        if record.exc_info:
            lines += [f"    {line}" for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(map(escape_controls, lines))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        texts = {name: printable(text, MAX_FIELD_CHARS) for name, text in fields.items()}
        return escape_controls(orjson.dumps({"at": rfc3339(record.created), "pid": record.process, **texts}).decode())


FORMATS = {"plain": _Plain, "json": _Json}


def set_up_logs(level: int, libraries: int = logging.CRITICAL) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(_Sparing())
    handler.setFormatter(_Plain())
    logging.basicConfig(level=level, handlers=[handler], force=True)
    for name in _LIBRARIES:
        logging.getLogger(name).setLevel(libraries)


def use_log_format(name: str) -> None:
    for handler in logging.root.handlers:
        handler.setFormatter(FORMATS[name]())


def log_format() -> str:
    return "json" if any(isinstance(handler.formatter, _Json) for handler in logging.root.handlers) else "plain"


def tell_user(line: str, level: int = logging.INFO) -> None:
    """A line for the user. Among JSON logs it is JSON too, so that all of standard error can be parsed."""
    record = logging.LogRecord("crawlpipe", level, "", 0, line, None, None)
    print(_Json().format(record) if log_format() == "json" else escape_controls(line), file=sys.stderr, flush=True)
