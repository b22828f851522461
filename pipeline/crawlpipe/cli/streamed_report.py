"""A report whose lists may be longer than memory holds: lines for people, or one JSON object."""

from collections.abc import Iterable, Mapping

import msgspec

from crawlpipe.cli.terminal import say, show


class Listing:
    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._pending, self._separator = "{", ""  # Nothing is written until there is something to say.
        self._lists = 0

    def begin(self, name: str) -> None:
        self._pending += f'{"], " if self._lists else ""}"{name}": ['
        self._lists, self._separator = self._lists + 1, ""

    def add(self, value: object, lines: Iterable[str]) -> None:
        show([self._pending + self._separator + msgspec.json.encode(value).decode()] if self._as_json else lines)
        self._pending, self._separator = "", ","

    def end(self, fields: Mapping[str, object], sentence: str) -> None:
        """The sentence goes to standard error, so that the lines can be piped."""
        closing = f"{self._pending}{'], ' if self._lists else ''}{msgspec.json.encode(fields).decode()[1:]}"
        show([closing]) if self._as_json else say(sentence)
