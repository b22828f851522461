"""Parses the Location header (Fetch standard, "location URL")."""

from collections.abc import Sequence

from crawlpipe.model.encodings import escape_bytes
from crawlpipe.model.urls import normalize


def parse_location(values: Sequence[str], base: str) -> str | None:
    """Returns a redirect's target, from its Location headers given as their bytes decoded as Latin-1.

    Bytes go back to the server as they came, whatever their charset. Headers that disagree are a sign of response
    splitting, and browsers follow neither. A blank header counts as absent.
    """
    targets = {normalize(escape_bytes(value), base) for value in values if value.strip(" \t")}
    return targets.pop() if len(targets) == 1 else None
