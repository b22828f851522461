"""Parses the Refresh header and meta refresh (HTML standard, "shared declarative refresh steps")."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from crawlpipe.model.encodings import escape_bytes
from crawlpipe.model.urls import normalize
from crawlpipe.parsing.grammar import SPACE

MAX_REFRESH_SECONDS = 999_999_999

_BLANK = f"[{SPACE}]*+"
_TIME = re.compile(rf"{_BLANK}(?=[0-9.])0*+([0-9]*+)[0-9.]*+(?![^{SPACE};,]){_BLANK}[;,]?{_BLANK}")
_LABEL = re.compile(f"[uU][rR][lL]{_BLANK}={_BLANK}")


class Refresh(NamedTuple):
    seconds: int  # A fraction is dropped, so 0.5 is immediate.
    url: str | None  # None when it names no URL, and so reloads the page.


def parse_refresh(value: str, base: str) -> Refresh | None:
    """Returns the refresh, or None if a browser would ignore the value or its URL is not http(s)."""
    refresh = split_refresh(value)
    if refresh is None or refresh.url is None:
        return refresh
    url = normalize(refresh.url, base)
    return Refresh(refresh.seconds, url) if url else None


def parse_refresh_headers(values: Sequence[str], base: str) -> Refresh | None:
    """Returns the first usable one of a response's Refresh headers, given as their bytes decoded as Latin-1."""
    return next(filter(None, (parse_refresh(escape_bytes(value), base) for value in values)), None)


def split_refresh(value: str) -> Refresh | None:
    """Returns the refresh with its URL as written, or None if the value is invalid."""
    if not (time := _TIME.match(value)):
        return None
    seconds = min(int(time[1][:10] or "0"), MAX_REFRESH_SECONDS)
    if time.end() == len(value):
        return Refresh(seconds, None)
    reference = value[(_LABEL.match(value, time.end()) or time).end() :]
    if reference.startswith(("'", '"')):
        reference = reference[1:].partition(reference[0])[0]
    return Refresh(seconds, reference)
