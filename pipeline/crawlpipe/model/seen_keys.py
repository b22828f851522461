"""When two URLs name one page. A key is for the seen-set to compare, and is never the URL to request."""

import re
from collections.abc import Callable

from crawlpipe.model.ignored_parameters import parameter_matcher
from crawlpipe.model.settings import ScopeSettings
from crawlpipe.model.urls import with_normal_escapes

SAME_SESSION = "same_session"  # The cause under which a link that differs only by a session id is counted.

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


def seen_key(url: str, scope: ScopeSettings, request_digest: str | None = None) -> str:
    """Returns what all URLs of one page have in common, under a crawl's settings. A POST is known by its body too."""
    if scope.ignore_parameters:
        url = without_parameters(url, scope.ignore_parameters)
    key = with_normal_escapes(format_1_seen_key(url, scope))
    return f"{key} POST {request_digest}" if request_digest else key


def format_1_seen_key(url: str, scope: ScopeSettings) -> str:
    """Returns the key that format 1 stored, in which escapes are as they were found."""
    return without_session_ids(url) if scope.traps else url


def differ_in_session(url: str, other: str, ignored: tuple[str, ...] = ()) -> bool:
    """Whether two URLs with one key differ by a session id, and not just in escapes or ignored parameters."""
    if url == other:
        return False
    spellings = {with_normal_escapes(without_parameters(each, ignored)) for each in (url, other)}
    return len(spellings) > 1 and any(without_session_ids(each) != each for each in (url, other))


def is_plainer(url: str, other: str, ignored: tuple[str, ...]) -> bool:
    """Whether, of two URLs with one key, only the other has an ignored parameter."""
    return without_parameters(other, ignored) != other and without_parameters(url, ignored) == url


def without_parameters(url: str, names: tuple[str, ...]) -> str:
    """Returns the URL without the parameters that these values of `scope.ignore_parameters` name."""
    if not names or "?" not in url:
        return url
    path, _, query = url.partition("?")
    if (kept := _without(parameter_matcher(names), query)) == query:
        return url
    return f"{path}?{kept}" if kept else path


def without_session_ids(url: str) -> str:
    if "=" not in url and "/(" not in url:
        return url
    path, mark, query = url.partition("?")
    if _SESSION_PARAMETER.search(query):
        kept = _without(_SESSION_PARAMETER.fullmatch, query)
        mark, query = mark if kept else "", kept
    key = _SESSION_IN_PATH.sub("", path) + mark + query
    return url if key == url else key


def _without(is_ignored: Callable[[str], object], query: str) -> str:
    pieces = ["&", *_SEPARATOR.split(query)]
    pairs = zip(pieces[::2], pieces[1::2], strict=True)
    return "".join(mark + parameter for mark, parameter in pairs if not is_ignored(parameter))[1:]
