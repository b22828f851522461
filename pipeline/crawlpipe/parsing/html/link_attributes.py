"""The elements and attributes of HTML that hold links, and whether each link is to a page or an asset."""

import re
from collections.abc import Iterator

from crawlpipe.parsing.html.css_links import css_references
from crawlpipe.parsing.html.grammar import SPACE, many, words
from crawlpipe.parsing.link_resolver import ASSET, PAGE, Link

URL_ATTRIBUTES = {
    "a": {"href": PAGE},
    "area": {"href": PAGE},
    "frame": {"src": PAGE},
    "iframe": {"src": PAGE},
    "audio": {"src": ASSET},
    "embed": {"src": ASSET},
    "image": {"src": ASSET, "srcset": ASSET},  # The parser renames it to img.
    "img": {"src": ASSET, "srcset": ASSET},
    "link": {"href": ASSET},
    "object": {"data": ASSET},
    "script": {"src": ASSET},
    "source": {"src": ASSET, "srcset": ASSET},
    "track": {"src": ASSET},
    "video": {"src": ASSET, "poster": ASSET},
}
_FOREIGN_URL_ATTRIBUTES = {"a": {"href": PAGE, "xlink:href": PAGE}}
_ASSET_RELATIONS = frozenset({"stylesheet", "icon", "apple-touch-icon", "preload", "modulepreload"})

# A URL, which may hold commas, and unless it ends in one, its descriptors ("parse a srcset attribute").
_DESCRIPTORS = many("[^,(]++", r"\([^)]*+")
_CANDIDATE = re.compile(f"([^{SPACE},][^{SPACE}]*+)(?:(?<=,)|{_DESCRIPTORS})")


def tag_references(name: str, attributes: dict[str, str], is_foreign: bool) -> Iterator[tuple[str, Link]]:
    """Yields each reference in a start tag, with its role: PAGE or ASSET."""
    roles = (_FOREIGN_URL_ATTRIBUTES if is_foreign else URL_ATTRIBUTES).get(name, {})
    if name == "link" and _ASSET_RELATIONS.isdisjoint(rel_values(attributes)):
        roles = {}
    for attribute, role in roles.items():
        value = attributes.get(attribute)
        if value and attribute == "srcset":
            yield from ((url.rstrip(","), role) for url in _CANDIDATE.findall(value))
        elif value is not None and (name in ("a", "area") or value.strip()):  # An empty source loads nothing.
            yield value, role
    if "style" in attributes:
        yield from ((url, ASSET) for url in css_references(attributes["style"]))


def rel_values(attributes: dict[str, str]) -> list[str]:
    return words(attributes.get("rel", "").lower())
