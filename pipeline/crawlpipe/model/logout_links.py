"""Tells a link that would end a login."""

import re
from urllib.parse import unquote_plus

from crawlpipe.model.urls import origin_of

LOGOUT = "logout"

_CAMEL_CASE = re.compile("(?<=[a-z])(?=[A-Z])")
# One end at least is that of a word, and both if the two are apart: `catalog-offers` and `blogoutline` are none.
_LOGOUT = re.compile(
    r"""(?<![a-z]) (?:log|sign) [\W_]{0,3} (?:me[\W_]{0,3})? (?:out|off) (?![a-z])
    | (?:log|sign) (?:out|off) (?![a-z])
    | (?<![a-z]) (?:log|sign) out""",
    re.VERBOSE,
)


def is_logout(url: str, text: str | None = None) -> bool:
    """Whether the URL's path or query, or the link's text, says log or sign, and then out or off."""
    words = f"{unquote_plus(url[len(origin_of(url)) :])} ~ ~ {text or ''}"
    return _LOGOUT.search(_CAMEL_CASE.sub(" ", words).lower()) is not None
