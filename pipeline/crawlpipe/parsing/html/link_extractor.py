"""What a crawler needs from an HTML page, found without building a tree."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from crawlpipe.model.encodings import REPLACEMENT, well_formed
from crawlpipe.model.urls import normalize
from crawlpipe.parsing.headers.refresh import split_refresh
from crawlpipe.parsing.html.css_urls import css_references
from crawlpipe.parsing.html.fast_path import skim
from crawlpipe.parsing.html.grammar import BOGUS_COMMENT, COMMENT, read_attributes, unescape_text, words
from crawlpipe.parsing.html.link_attributes import references_of, relations
from crawlpipe.parsing.html.tokenizer import Tag, Tags
from crawlpipe.parsing.links import ASSET, PAGE, Link, resolve
from crawlpipe.parsing.robots.meta_directives import restricts

MAX_TEXT_LENGTH = 2048  # Of a title, and of a link's text or rel.
MAX_CACHED_TAGS = 2048
MAX_CACHED_TAG_LENGTH = 300

_COMMENTS = re.compile(f"<(?:{COMMENT}|{BOGUS_COMMENT})")
_CDATA_MARKS = re.compile(r"<!\[CDATA\[|]]>")
# The standard ignores a base in data: or javascript:. Under any other scheme, a relative link is not http(s).
_OTHER_SCHEME = re.compile(r"[\x00-\x20]*+(?!https?:|data:|javascript:)[a-z][a-z0-9+.-]*+:", re.IGNORECASE | re.ASCII)

_Attributes = dict[str, str]


@dataclass(frozen=True, slots=True)
class PageLinks:
    links: list[Link]
    title: str | None
    canonical: str | None
    metas: list[tuple[str, str]]  # Name and content, in lower case, of the meta tags that may address a robot.
    redirect: str | None  # Where an immediate meta refresh outside <noscript> leads, if to another URL.
    excess: int  # Links left out for being over the limit.


def extract_links(text: str, url: str, encoding: str = "utf-8", link_text: bool = False) -> PageLinks:
    """Read the page at a normalized URL. `link_text` fills in the `text` and `rel` of anchors."""
    page = _Page()
    page.read_with_text(Tags(text)) if link_text else page.read(Tags(text))
    base = _base(page.firsts.get("base"), url, encoding)
    links, excess = resolve(page.references, base, encoding)
    canonical, redirect = (
        None if reference is None else normalize(reference, base, encoding)
        for reference in (page.firsts.get("canonical"), page.firsts.get("refresh"))
    )
    title = _tidy(unescape_text(page.firsts.get("title") or "").replace("\0", REPLACEMENT))
    return PageLinks(links, title or None, canonical, list(page.metas), None if redirect == url else redirect, excess)


class _Page:
    """What the tags so far have said, with URLs as written: a `base` applies to the links before it too."""

    def __init__(self) -> None:
        self.references: dict[str, Link] = {}
        self.firsts: dict[str, str | None] = {}  # Of base, canonical, refresh and title, only the first counts.
        self.metas: dict[tuple[str, str], None] = {}
        self.templates = 0
        self.in_noscript = False
        self.has_frameset = False
        self.in_svg_style = False

    def read(self, tags: Tags) -> None:
        tags.position = skim(tags.text, 0, self.references)
        for tag in tags:
            self._take(tag)
            if not (self.templates or self.in_noscript or self.in_svg_style or tags.foreign.open):
                tags.position = skim(tags.text, tags.position, self.references)

    def read_with_text(self, tags: Tags) -> None:
        anchor: _Attributes = {}
        pieces: list[str] = []
        for tag in tags:
            if anchor and not self.templates:
                pieces += tag.before, " " if tag.name == "br" else ""
            self._take(tag)
            if tag.name in ("a", "area") and not self.templates:
                self._describe(anchor, pieces)
                anchor, pieces = read_attributes(tag.source), []
                if tag.name == "area":
                    self._describe(anchor, [])
        self._describe(anchor, [*pieces, tags.text[tags.position :].partition("<")[0]])

    def _describe(self, anchor: _Attributes, pieces: list[str]) -> None:
        if "href" in anchor and self.references.get(anchor["href"]) is PAGE:
            text = "".join(unescape_text(part) for piece in pieces for part in _COMMENTS.split(piece))
            rel = _tidy(anchor.get("rel", "").lower())
            self.references[anchor["href"]] = Link("", "page", _tidy(text.replace("\0", "")), rel or None)

    def _take(self, tag: Tag) -> None:
        if self.in_svg_style:
            self._refer_to_css(_CDATA_MARKS.sub("", tag.before))
        self.in_svg_style = (
            tag.is_foreign and tag.name == "style" and not (tag.is_end or tag.is_closed or self.templates)
        )
        if tag.name == "template" and not tag.is_foreign:  # Its content is not part of the document.
            self.templates = max(0, self.templates - 1) if tag.is_end else self.templates + 1
        elif self.templates:
            return
        elif tag.is_end:
            self.in_noscript &= tag.name != "noscript"
        elif tag.name != "frame" or self.has_frameset:
            self._start(tag)

    def _start(self, tag: Tag) -> None:
        read = _read_common_tag if len(tag.source) <= MAX_CACHED_TAG_LENGTH else _read_tag
        attributes, references = read(tag.name, tag.source, tag.is_foreign)
        for reference, role in references:
            self._refer(reference, role)
        if not tag.is_foreign and (handle := _HANDLERS.get(tag.name)):
            handle(self, tag, attributes)

    def _refer(self, reference: str, role: Link) -> None:
        if self.references.get(reference, ASSET) is ASSET:
            self.references[reference] = role

    def _refer_to_css(self, css: str) -> None:
        for reference in css_references(css):
            self._refer(reference, ASSET)

    def base(self, _: Tag, attributes: _Attributes) -> None:
        if "href" in attributes:
            self.firsts.setdefault("base", attributes["href"])

    def link(self, _: Tag, attributes: _Attributes) -> None:
        if "href" in attributes and "canonical" in relations(attributes):
            self.firsts.setdefault("canonical", attributes["href"])

    def meta(self, _: Tag, attributes: _Attributes) -> None:
        name, content = attributes.get("name", "").strip().lower(), attributes.get("content", "")
        if name == "robots" or (name and restricts(content)):
            self.metas[well_formed(name), well_formed(content.lower())] = None
        if attributes.get("http-equiv", "").lower() == "refresh" and (refresh := split_refresh(content)):
            self._refresh(*refresh)

    def _refresh(self, seconds: int, reference: str | None) -> None:
        obeyed = not self.in_noscript and "refresh" not in self.firsts
        if obeyed:
            self.firsts["refresh"] = None if seconds else reference
        if reference is not None and (seconds or not obeyed):
            self._refer(reference, PAGE)

    def title(self, tag: Tag, _: _Attributes) -> None:
        self.firsts.setdefault("title", tag.raw_text)

    def style(self, tag: Tag, _: _Attributes) -> None:
        self._refer_to_css(tag.raw_text)

    def noscript(self, *_: object) -> None:
        self.in_noscript = True

    def frameset(self, *_: object) -> None:
        self.has_frameset = True


_HANDLERS: dict[str, Callable[[_Page, Tag, _Attributes], None]] = {
    "base": _Page.base,
    "frameset": _Page.frameset,
    "link": _Page.link,
    "meta": _Page.meta,
    "noscript": _Page.noscript,
    "style": _Page.style,
    "title": _Page.title,
}


def _read_tag(name: str, source: str, is_foreign: bool) -> tuple[_Attributes, list[tuple[str, Link]]]:
    attributes = read_attributes(source)
    return attributes, list(references_of(name, attributes, is_foreign))


_read_common_tag = lru_cache(MAX_CACHED_TAGS)(_read_tag)  # A site repeats its head on every page.


def _base(href: str | None, url: str, encoding: str) -> str | None:
    if href is None:
        return url
    return None if _OTHER_SCHEME.match(href) else normalize(href, url, encoding) or url


def _tidy(text: str) -> str:
    return well_formed(" ".join(words(text))[:MAX_TEXT_LENGTH])
