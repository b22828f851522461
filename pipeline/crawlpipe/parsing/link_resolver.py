"""Resolves the references in a document against its base URL. `html/references.py` finds them."""

import re
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from crawlpipe.model.urls import normalize, origin_of
from crawlpipe.parsing.grammar import many

MAX_LINKS = 50_000
MAX_BASE_CHARACTERS = 32_000_000  # Each reference copies the base, so a long base allows fewer of them.
MAX_CACHED_LINKS = 32_768
MAX_CACHED_LENGTH = 400  # Of a folder and a reference together.


class Link(NamedTuple):
    url: str
    kind: Literal["page", "asset"] = "page"
    text: str | None = None
    rel: str | None = None


class NofollowLink(Link):
    """A link that its page gives only with `rel=nofollow`. Links are marked so only under `scope.skip_nofollow`."""

    __slots__ = ()


# All of a link but its URL, for a reference that is not yet resolved.
LinkRole = tuple[Literal["page", "asset"], str | None, str | None]
PAGE: LinkRole = ("page", None, None)
ASSET: LinkRole = ("asset", None, None)

# A reference that the URL parser would copy unchanged, with no dot segment and nothing to escape. The group that
# matches tells what it lacks: nothing, the scheme, the origin or the folder.
_SAFE = r"\w.~,+=:@%!$&()*;-"
_SEGMENT = rf"(?!\.|%2[eE])[{_SAFE}]*+"
_PATH = rf"{_SEGMENT}{many('/' + _SEGMENT)}(?:\?[/?{_SAFE}]*+|)"
_HOST = r"//(?![^/]*xn--)(?:[a-z0-9-]{1,63}+\.){0,6}[a-z]{1,63}+/"
_PLAIN = re.compile(
    rf"(?:(https?:{_HOST}{_PATH})|({_HOST}{_PATH})|(/(?!/){_PATH})|((?=\w[^:]*+\Z){_PATH}))#?", re.ASCII
)
_OTHER_SCHEMES = ("data:", "javascript:", "mailto:", "tel:")
# A reference with no path of its own, which takes more from the base than its folder.
_PATHLESS = re.compile(r"[\x00-\x20]*+(?:[a-zA-Z\t\n\r]++:)?[\x00-\x20]*+(?:[?#]|\Z)")


def resolve_links(
    references: dict[str, LinkRole], base: str | None, encoding: str = "utf-8", routes: bool = False
) -> tuple[list[Link], int]:
    """Returns the distinct http(s) links in order, and how many more there were than the limits allow."""
    max_references = MAX_BASE_CHARACTERS // len(base or " ")
    folder = _folder_of(base or "")
    prefixes = ("", "", folder.partition("//")[0], origin_of(folder), folder)
    links: dict[str, Link] = {}
    for reference, role in islice(references.items(), max_references):
        if base and (plain := _PLAIN.fullmatch(reference)):
            url = prefixes[group := plain.lastindex or 0] + plain[group]
        elif not (url := _resolve(reference, base, folder, encoding, routes and role[0] == "page") or ""):
            continue
        known = links.get(url)
        if known is None or known.kind == "asset" or (known.text is None and role[1] is not None):
            links[url] = tuple.__new__(Link, (url, *role))  # In half the time of `Link()`.
    excess = max(0, len(links) - MAX_LINKS) + max(0, len(references) - max_references)
    return list(islice(links.values(), MAX_LINKS)), excess


def _folder_of(url: str) -> str:
    path = url.partition("?")[0]
    return path[: path.rfind("/") + 1]


def _resolve(reference: str, base: str | None, folder: str, encoding: str, routes: bool) -> str | None:
    if reference.startswith(_OTHER_SCHEMES):
        return None
    if base is None or len(reference) + len(folder) > MAX_CACHED_LENGTH or _PATHLESS.match(reference):
        return normalize(reference, base, encoding, routes)
    return _normalize_cached(reference, folder, encoding, routes)


_normalize_cached = lru_cache(MAX_CACHED_LINKS)(normalize)  # The pages of a folder share most of their links.
