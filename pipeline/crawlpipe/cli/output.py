"""Prints a command's data to standard output, with control characters escaped. Messages go through `tell_user`."""

from collections.abc import Iterable, Mapping

import msgspec
import orjson

from crawlpipe.model.display_text import escape_controls
from crawlpipe.runtime.logs import tell_user

_JSON_OPTIONS = orjson.OPT_INDENT_2 | orjson.OPT_NON_STR_KEYS


def print_lines(lines: Iterable[str]) -> None:
    print("\n".join(map(escape_controls, lines)), flush=True)


def print_report(value: object, lines: Iterable[str], as_json: bool) -> None:
    """Prints the value as indented JSON, or else the lines."""
    if as_json:
        lines = orjson.dumps(value, msgspec.to_builtins, _JSON_OPTIONS).decode().split("\n")
    print_lines(lines)


class StreamedReport:
    """A report that is printed item by item, as lines or as one JSON object. Its lists need not fit in memory."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._pending, self._separator = "{", ""  # Nothing is printed before the first item.
        self._list_end = ""

    def begin_list(self, name: str) -> None:
        self._pending += f'{self._list_end}"{name}": ['
        self._list_end, self._separator = "], ", ""

    def add(self, value: object, lines: Iterable[str]) -> None:
        print_lines([self._pending + self._separator + msgspec.json.encode(value).decode()] if self._as_json else lines)
        self._pending, self._separator = "", ","

    def end(self, fields: Mapping[str, object], summary: str) -> None:
        """Closes the JSON object with `fields`, or else prints the summary to standard error, out of a pipe's way."""
        closing = self._pending + self._list_end + msgspec.json.encode(fields).decode()[1:]
        print_lines([closing]) if self._as_json else tell_user(summary)
