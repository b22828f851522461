"""Resolves the references in a document against its base URL. `html/link_extractor.py` finds them."""

import re
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple

from crawlpipe.model.urls import normalize, origin_of

MAX_LINKS = 50_000
MAX_BASE_CHARACTERS = 32_000_000  # Each reference copies the base, so a long base allows fewer of them.
MAX_CACHED_LINKS = 32_768
MAX_CACHED_LENGTH = 400  # Of a folder and a reference together.


class Link(NamedTuple):
    url: str
    kind: Literal["page", "asset"] = "page"
    text: str | None = None
    rel: str | None = None


# The role of a reference that is not yet resolved: a link that lacks only its URL.
PAGE = Link("", "page")
ASSET = Link("", "asset")

# A reference that the URL parser would copy unchanged: after its start, no dot segment and nothing to escape.
_PLAIN = re.compile(
    r"""(?: (?P<site>https?://(?![^/]*xn--)(?:[a-z0-9-]+\.)*[a-z]+/) | (?P<root>/(?!/)) | (?P<up>(?:\.\./)*)(?=\w) )
    (?!\.|.*/\.) (?P<path>[\w/.~,+-]*+) \#?""",
    re.ASCII | re.VERBOSE,
)
# A reference with no path of its own, which takes more from the base than its folder.
_PATHLESS = re.compile(r"[\x00-\x20]*+(?:[a-zA-Z\t\n\r]++:)?[\x00-\x20]*+(?:[?#]|\Z)")


def resolve_links(references: dict[str, Link], base: str | None, encoding: str = "utf-8") -> tuple[list[Link], int]:
    """Returns the distinct http(s) links in order, and how many more there were than the limits allow."""
    max_references = MAX_BASE_CHARACTERS // len(base or " ")
    folder = _folder_of(base or "")
    max_cached = MAX_CACHED_LENGTH - len(folder) if folder else -1
    links: dict[str, Link] = {}
    for reference, role in islice(references.items(), max_references):
        link = _resolve_in_folder(reference, folder, encoding) if len(reference) <= max_cached else None
        if link := link or _page_link(normalize(reference, base, encoding)):
            if role is not PAGE:
                link = Link(link.url, role.kind, role.text, role.rel)
            if links.setdefault(link.url, link).kind == "asset":
                links[link.url] = link
    excess = max(0, len(links) - MAX_LINKS) + max(0, len(references) - max_references)
    return list(islice(links.values(), MAX_LINKS)), excess


def _folder_of(url: str) -> str:
    path = url.partition("?")[0]
    return path[: path.rfind("/") + 1]


@lru_cache(MAX_CACHED_LINKS)
def _resolve_in_folder(reference: str, folder: str, encoding: str) -> Link | None:
    """Returns the link that a reference gives on every page of a folder, or None if there is no such link."""
    if plain := _PLAIN.fullmatch(reference):
        site, root, up, path = plain.groups()
        return Link((site or (origin_of(folder) + root if root else _ancestor(folder, up.count("/")))) + path)
    return None if _PATHLESS.match(reference) else _page_link(normalize(reference, folder, encoding))


def _ancestor(folder: str, levels: int) -> str:
    return folder.rsplit("/", min(levels, folder.count("/") - 3) + 1)[0] + "/" if levels else folder


def _page_link(url: str | None) -> Link | None:
    return Link(url) if url else None
