"""URLs that would keep a crawl going for ever, and session ids that make one page look like many."""

import re
from collections import Counter

MAX_URL_LENGTH = 8192
MAX_SEGMENTS = 64
MAX_WORD_REPEATS = 4
MAX_NUMBER_REPEATS = 8  # Dates, map tiles and sharded ids repeat numbers legitimately.
MAX_PARAMETER_REPEATS = 8

_SESSION_NAMES = "jsessionid|phpsessid|aspsessionid[a-z]{8}|cfid|cftoken|oscsid|zenid|cgisessid"
_SESSION_PARAMETER = re.compile(
    rf"""(?:{_SESSION_NAMES})=[^&;]*+
    # These names also number stories and conference talks, so the value must look like a token.
    | (?:sid|sess|sessid|session|session_?id)=(?![0-9]*+(?![^&;]))[0-9a-z]{{24,}}+
    | s=[0-9a-f]{{32}}""",
    re.IGNORECASE | re.VERBOSE,
)
_SESSION_IN_PATH = re.compile(
    rf""";(?i:{_SESSION_NAMES}|sessionid)=[^/;]*+
    | /\((?:[A-Z]\([\w-]++\))+\)(?=/)  # ASP.NET without cookies: /(S(...))/
    | /\([a-z0-5]{{24}}\)(?=/)         # The same in ASP.NET 1""",
    re.VERBOSE,
)
_SEPARATOR = re.compile("([&;])")


def find_trap(url: str) -> str | None:
    """Returns why a normalized URL should not be followed, or None."""
    if len(url) > MAX_URL_LENGTH:
        return "url_too_long"
    path, _, query = url.partition("?")
    segments = path.split("/")[3:]
    if len(segments) > MAX_SEGMENTS:
        return "too_many_segments"
    if len(segments) > MAX_WORD_REPEATS and _repeats_a_segment(segments):
        return "repeated_segments"
    if query and _repeats_a_parameter(query):
        return "repeated_parameters"
    return None


def seen_key(url: str) -> str:
    """Returns the URL without its session ids, for the seen-set to compare. It is never the URL to request."""
    if "=" not in url and "/(" not in url:
        return url
    path, mark, query = url.partition("?")
    if _SESSION_PARAMETER.search(query):
        kept = _without_sessions(query)
        mark, query = mark if kept else "", kept
    key = _SESSION_IN_PATH.sub("", path) + mark + query
    return url if key == url else key


def _repeats_a_segment(segments: list[str]) -> bool:
    if len(segments) - len(set(segments)) < MAX_WORD_REPEATS:
        return False
    return any(
        count > (MAX_NUMBER_REPEATS if segment.isdigit() or not segment else MAX_WORD_REPEATS)
        for segment, count in Counter(segments).items()
    )


def _repeats_a_parameter(query: str) -> bool:
    """Whether it comes from a page that appends to its own query, or escapes its `&amp;` once more on each visit."""
    if "amp;" * MAX_WORD_REPEATS in query:
        return True
    if query.count("&") < MAX_PARAMETER_REPEATS:
        return False
    return max(Counter(query.split("&")).values()) > MAX_PARAMETER_REPEATS


def _without_sessions(query: str) -> str:
    pieces = ["&", *_SEPARATOR.split(query)]
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    return "".join(mark + parameter for mark, parameter in pairs if not _SESSION_PARAMETER.fullmatch(parameter))[1:]
