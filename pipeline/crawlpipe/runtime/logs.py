"""Sets up logging to standard error, as plain lines or JSON."""

import logging
import sys
import time

import orjson

from crawlpipe.model.display_text import escape_controls
from crawlpipe.model.messages import clip_text, rfc3339

QUIET_SECONDS = 10.0
MAX_FIELD_CHARS = 20_000

# These log many errors that they then recover from. The others reach the caller as exceptions.
_LIBRARIES = ("aiokafka", "faust", "mode", "asyncio")


class _RateLimitFilter(logging.Filter):
    """Lets each log statement warn once in QUIET_SECONDS, since an error may repeat for every page or retry."""

    def __init__(self) -> None:
        super().__init__()
        self._quiet_until: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        statement, now = (record.name, record.lineno), time.monotonic()
        if record.levelno < logging.WARNING:
            return True
        if now < self._quiet_until.get(statement, 0.0):
            return False
        self._quiet_until[statement] = now + QUIET_SECONDS
        return True


class _PlainFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = [f"{self.formatTime(record, '%Y-%m-%dT%H:%M:%S')} {record.levelname.lower()}: {record.getMessage()}"]
        if record.exc_info:
            lines += [f"    {line}" for line in self.formatException(record.exc_info).split("\n")]
        return "\n".join(map(escape_controls, lines))


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"level": record.levelname.lower(), "logger": record.name, "message": record.getMessage()}
        if record.exc_info:
            fields["exception"] = self.formatException(record.exc_info)
        texts = {name: clip_text(text, MAX_FIELD_CHARS) for name, text in fields.items()}
        return escape_controls(orjson.dumps({"at": rfc3339(record.created), "pid": record.process, **texts}).decode())


LOG_FORMATS = {"plain": _PlainFormatter, "json": _JsonFormatter}


def set_up_logs(level: int, library_level: int = logging.CRITICAL) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(_RateLimitFilter())
    handler.setFormatter(_PlainFormatter())
    logging.basicConfig(level=level, handlers=[handler], force=True)
    for name in _LIBRARIES:
        logging.getLogger(name).setLevel(library_level)


def use_log_format(name: str) -> None:
    for handler in logging.root.handlers:
        handler.setFormatter(LOG_FORMATS[name]())


def log_format() -> str:
    return "json" if any(isinstance(each.formatter, _JsonFormatter) for each in logging.root.handlers) else "plain"


def tell_user(line: str, level: int = logging.INFO) -> None:
    """Prints a line for the user. With JSON logs it is JSON too, so that all of standard error can be parsed."""
    record = logging.LogRecord("crawlpipe", level, "", 0, line, None, None)
    text = _JsonFormatter().format(record) if log_format() == "json" else escape_controls(line)
    print(text, file=sys.stderr, flush=True)
