"""Parses the Location header (Fetch standard, "location URL")."""

from collections.abc import Sequence

from crawlpipe.model.encodings import escape_bytes
from crawlpipe.model.urls import normalize


def parse_location(values: Sequence[str], base: str, routes: bool = False) -> str | None:
    """Returns a redirect's target, from its Location headers given as their bytes decoded as Latin-1.

    Bytes go back to the server as they came, whatever their charset. Headers that disagree are a sign of response
    splitting, and browsers follow neither. A blank header counts as absent. With `routes`, a target that has no
    fragment inherits the route of `base`.
    """
    targets = {normalize(escape_bytes(value), base, routes=routes) for value in values if value.strip(" \t")}
    target = targets.pop() if len(targets) == 1 else None
    if routes and target and "#" in base and not any("#" in value for value in values):
        return target + base[base.index("#") :]
    return target
