"""Data goes to standard output, and all else to standard error. Nothing that is written can steer a terminal."""

import sys
from collections.abc import Iterable

import msgspec
import orjson

from crawlpipe.model.display_text import escape_controls
from crawlpipe.runtime.logs import tell_user


def say(line: str) -> None:
    tell_user(line)


def show(lines: Iterable[str]) -> None:
    print("\n".join(map(escape_controls, lines)), flush=True)


def show_json(value: object) -> None:
    text = orjson.dumps(value, msgspec.to_builtins, orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS).decode()
    show(text.split("\n"))


def show_json_lines(values: Iterable[bytes]) -> None:
    """JSON escapes the usual control characters. For a terminal, the rarer ones are escaped too."""
    if sys.stdout.isatty():
        values = (escape_controls(value.decode(errors="replace")).encode() for value in values)
    sys.stdout.buffer.writelines(part for value in values for part in (value, b"\n"))
    sys.stdout.buffer.flush()
