"""Reads what a page says of itself, in its meta tags and its JSON-LD. Nothing is guessed."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import orjson
from turbohtml import Document

from crawlpipe.model.result_fields import MetadataFields
from crawlpipe.model.urls import normalize
from crawlpipe.parsing.text.html_page import base_url

MAX_VALUE_CHARACTERS = 2000  # Longer text is cut, and a longer URL is left out.
MAX_OPENGRAPH_KEYS = 50
MAX_KEY_CHARACTERS = 100
MAX_JSON_LD_BYTES = 64 * 1024  # Of all blocks together. One that does not fit is left out whole.
MAX_JSON_LD_DEPTH = 32

# The meta tags for each field, best first.
_DESCRIPTION = ("description", "og:description", "twitter:description", "dc.description", "dcterms.description")
_LANGUAGE = ("content-language", "dc.language", "dcterms.language", "og:locale")
_AUTHOR = ("author", "dc.creator", "dcterms.creator", "citation_author")
_PUBLISHED = ("article:published_time", "datepublished", "dcterms.issued", "dc.date", "citation_publication_date")
_MODIFIED = ("article:modified_time", "og:updated_time", "datemodified", "dcterms.modified", "last-modified")

_URL_KEYS = re.compile(r"(?:url|(?:image|video|audio)(?::url|:secure_url)?)")
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_WRAPPERS = re.compile(r"(?:/\*\s*+|//\s*+)?(?:<!\[CDATA\[|]]>)(?:\s*+\*/)?")


def html_metadata(page: Document, url: str) -> MetadataFields:
    """Returns the page's metadata. Dates are as the page writes them."""
    metas, json_ld = _meta_tags(page), _json_ld(page)
    things = list(_things(json_ld))
    return MetadataFields(
        description=_first(*map(metas.get, _DESCRIPTION), *_values(things, "description")),
        language=_first(_html_language(page), *map(metas.get, _LANGUAGE), *_values(things, "inLanguage")),
        author=_first(*map(metas.get, _AUTHOR), *_authors(things), metas.get("article:author")),
        published=_first(*map(metas.get, _PUBLISHED), *_values(things, "datePublished"), metas.get("date")),
        modified=_first(*map(metas.get, _MODIFIED), *_values(things, "dateModified")),
        opengraph=_opengraph(metas, base_url(page, url)),
        json_ld=json_ld,
    )


def _first(*values: object) -> str | None:
    """The first value that is text and not blank, on one line and cut to size."""
    lines = (" ".join(_CONTROLS.sub(" ", value).split()) for value in values if isinstance(value, str))
    return next((line[:MAX_VALUE_CHARACTERS] for line in lines if line), None)


def _html_language(page: Document) -> str | None:
    html = page.select_one("html")
    return None if html is None else html.attr("lang") or html.attr("xml:lang")


def _meta_tags(page: Document) -> dict[str, str]:
    """The first content for each name, which is in lower case. Microdata in the body may be about anything else."""
    metas: dict[str, str] = {}
    for meta in page.select("meta[content]:not(body [itemprop]:not([name], [property]))"):
        if content := (meta.attr("content") or "").strip():
            for name in filter(None, map(meta.attr, ("name", "property", "http-equiv", "itemprop"))):
                metas.setdefault(name.strip().lower(), content)
    return metas


def _opengraph(metas: dict[str, str], base: str | None) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, content in metas.items():
        key = name.removeprefix("og:")
        if key != name and 0 < len(key) <= MAX_KEY_CHARACTERS and len(found) < MAX_OPENGRAPH_KEYS:
            value = normalize(content, base) if _URL_KEYS.fullmatch(key) else _first(content)
            if value and len(value) <= MAX_VALUE_CHARACTERS:
                found[key] = value
    return found


def _json_ld(page: Document) -> list[Any]:
    """The objects in the page's valid blocks. Line breaks in strings and CDATA marks are common, and forgiven."""
    found: list[Any] = []
    room = MAX_JSON_LD_BYTES
    for script in page.select('script[type^="application/ld+json" i]'):
        try:
            value = orjson.loads(_WRAPPERS.sub("", _CONTROLS.sub(" ", script.text)))
        except orjson.JSONDecodeError:
            continue
        if _is_within_depth(value, MAX_JSON_LD_DEPTH) and (size := len(orjson.dumps(value))) <= room:
            found += _objects(value)
            room -= size
    return found


def _is_within_depth(value: object, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return True
    members = value.values() if isinstance(value, dict) else value
    return levels > 0 and all(_is_within_depth(member, levels - 1) for member in members)


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in _as_list(value) if isinstance(each, dict)]


def _things(json_ld: list[Any]) -> Iterator[dict[str, Any]]:
    """The objects at the top of the JSON-LD. Deeper ones, such as reviews, are not about the page."""
    for thing in json_ld:
        yield thing
        yield from _objects(thing.get("@graph"))


def _values(things: Iterable[dict[str, Any]], key: str) -> list[Any]:
    """The values of a key, except in objects that describe the whole site or its owner."""
    others = ("WebSite", "Organization", "Person", "ImageObject", "Comment")
    about_page = (thing for thing in things if not any(kind in others for kind in _as_list(thing.get("@type"))))
    return [thing[key] for thing in about_page if key in thing]


def _authors(things: list[dict[str, Any]]) -> Iterator[str]:
    """The names in each `author`, joined. An author is a name, an object with one, or a reference to such an object."""
    names = {thing["@id"]: thing.get("name") for thing in things if isinstance(thing.get("@id"), str)}
    for authors in _values(things, "author"):
        found = (_name_of(author, names) for author in _as_list(authors))
        yield ", ".join(dict.fromkeys(filter(None, found)))


def _name_of(author: object, names: dict[str, Any]) -> str | None:
    return _first(author.get("name"), names.get(str(author.get("@id")))) if isinstance(author, dict) else _first(author)
