"""Finds an HTML page's links, title, canonical URL, robots meta tags and meta refresh, without building a tree."""

import re
from functools import lru_cache
from typing import NamedTuple

from crawlpipe.model.encodings import REPLACEMENT, well_formed
from crawlpipe.model.urls import normalize
from crawlpipe.parsing.headers.refresh import split_refresh
from crawlpipe.parsing.html.css_links import css_references
from crawlpipe.parsing.html.fast_path import scan_plain_anchors
from crawlpipe.parsing.html.grammar import BOGUS_COMMENT, COMMENT, parse_attributes, unescape_text, words
from crawlpipe.parsing.html.link_attributes import rel_values, tag_references
from crawlpipe.parsing.html.tokenizer import Tag, Tokenizer
from crawlpipe.parsing.link_resolver import ASSET, PAGE, Link, resolve_links
from crawlpipe.parsing.robots.meta_directives import restricts_robots

MAX_TEXT_LENGTH = 2048  # Of a title, and of a link's text or rel.
MAX_CACHED_TAGS = 2048
MAX_CACHED_TAG_LENGTH = 300

_COMMENTS = re.compile(f"<(?:{COMMENT}|{BOGUS_COMMENT})")
_CDATA_MARKS = re.compile(r"<!\[CDATA\[|]]>")
# The standard ignores a base in data: or javascript:. Under any other scheme, a relative link is not http(s).
_OTHER_SCHEME = re.compile(r"[\x00-\x20]*+(?!https?:|data:|javascript:)[a-z][a-z0-9+.-]*+:", re.IGNORECASE | re.ASCII)

_Attributes = dict[str, str]


class PageLinks(NamedTuple):
    links: list[Link]
    title: str | None
    canonical: str | None
    robots_metas: list[tuple[str, str]]  # Name and content, in lower case, of the meta tags that may address a robot.
    redirect: str | None  # Where an immediate meta refresh outside <noscript> leads, if to another URL.
    excess: int  # Links left out for being over the limit.


def extract_links(text: str, url: str, encoding: str = "utf-8", link_text: bool = False) -> PageLinks:
    """Scans the page at a normalized URL. `link_text` fills in the `text` and `rel` of anchors."""
    page = _PageScanner()
    page.scan_with_text(Tokenizer(text)) if link_text else page.scan(Tokenizer(text))
    base = _base_url(page.firsts.get("base"), url, encoding)
    links, excess = resolve_links(page.references, base, encoding)
    targets = page.firsts.get("canonical"), page.firsts.get("refresh")
    canonical, redirect = (None if each is None else normalize(each, base, encoding) for each in targets)
    title = _clean_text(unescape_text(page.firsts.get("title") or "").replace("\0", REPLACEMENT))
    return PageLinks(links, title or None, canonical, list(page.metas), None if redirect == url else redirect, excess)


class _PageScanner:
    """Collects what the tags say. URLs stay as written, because a `base` applies to the links before it too."""

    def __init__(self) -> None:
        self.references: dict[str, Link] = {}
        self.firsts: dict[str, str | None] = {}  # Of base, canonical, refresh and title, only the first counts.
        self.metas: dict[tuple[str, str], None] = {}
        self.template_depth = 0
        self.in_noscript = False
        self.has_frameset = False
        self.in_svg_style = False

    def scan(self, tags: Tokenizer) -> None:
        tags.position = scan_plain_anchors(tags.text, 0, self.references)
        for tag in tags:
            self._handle_tag(tag)
            if not (self.template_depth or self.in_noscript or self.in_svg_style or tags.foreign.open):
                tags.position = scan_plain_anchors(tags.text, tags.position, self.references)

    def scan_with_text(self, tags: Tokenizer) -> None:
        anchor: _Attributes = {}
        pieces: list[str] = []
        for tag in tags:
            if anchor and not self.template_depth:
                pieces += tag.text_before, " " if tag.name == "br" else ""
            self._handle_tag(tag)
            if tag.name in ("a", "area") and not self.template_depth:
                self._set_link_text(anchor, pieces)
                anchor, pieces = parse_attributes(tag.source), []
                if tag.name == "area":
                    self._set_link_text(anchor, [])
        self._set_link_text(anchor, [*pieces, tags.text[tags.position :].partition("<")[0]])

    def _set_link_text(self, anchor: _Attributes, pieces: list[str]) -> None:
        if "href" in anchor and self.references.get(anchor["href"]) is PAGE:
            text = "".join(unescape_text(part) for piece in pieces for part in _COMMENTS.split(piece))
            rel = _clean_text(anchor.get("rel", "").lower())
            self.references[anchor["href"]] = Link("", "page", _clean_text(text.replace("\0", "")), rel or None)

    def _handle_tag(self, tag: Tag) -> None:
        if self.in_svg_style:
            self._add_css_references(_CDATA_MARKS.sub("", tag.text_before))
        is_style = tag.is_foreign and tag.name == "style"
        self.in_svg_style = is_style and not (tag.is_end or tag.is_self_closing or self.template_depth)
        if tag.name == "template" and not tag.is_foreign:  # Its content is not part of the document.
            self.template_depth = max(0, self.template_depth - 1) if tag.is_end else self.template_depth + 1
        elif self.template_depth:
            return
        elif tag.is_end:
            self.in_noscript &= tag.name != "noscript"
        elif tag.name != "frame" or self.has_frameset:
            self._handle_start_tag(tag)

    def _handle_start_tag(self, tag: Tag) -> None:
        parse = _parse_tag_cached if len(tag.source) <= MAX_CACHED_TAG_LENGTH else _parse_tag
        attributes, references = parse(tag.name, tag.source, tag.is_foreign)
        for reference, role in references:
            self._add_reference(reference, role)
        if not tag.is_foreign:
            self._read_metadata(tag, attributes)

    def _add_reference(self, reference: str, role: Link) -> None:
        if self.references.get(reference, ASSET) is ASSET:
            self.references[reference] = role

    def _add_css_references(self, css: str) -> None:
        for reference in css_references(css):
            self._add_reference(reference, ASSET)

    def _read_metadata(self, tag: Tag, attributes: _Attributes) -> None:
        match tag.name:
            case "link" if "href" in attributes and "canonical" in rel_values(attributes):
                self.firsts.setdefault("canonical", attributes["href"])
            case "meta":
                self._read_meta_tag(attributes)
            case "base" if "href" in attributes:
                self.firsts.setdefault("base", attributes["href"])
            case "title":
                self.firsts.setdefault("title", tag.raw_text)
            case "style":
                self._add_css_references(tag.raw_text)
            case "noscript":
                self.in_noscript = True
            case "frameset":
                self.has_frameset = True

    def _read_meta_tag(self, attributes: _Attributes) -> None:
        name, content = attributes.get("name", "").strip().lower(), attributes.get("content", "")
        if name == "robots" or (name and restricts_robots(content)):
            self.metas[well_formed(name), well_formed(content.lower())] = None
        if attributes.get("http-equiv", "").lower() == "refresh" and (refresh := split_refresh(content)):
            self._handle_refresh(*refresh)

    def _handle_refresh(self, seconds: int, reference: str | None) -> None:
        obeyed = not self.in_noscript and "refresh" not in self.firsts
        if obeyed:
            self.firsts["refresh"] = None if seconds else reference
        if reference is not None and (seconds or not obeyed):
            self._add_reference(reference, PAGE)


def _parse_tag(name: str, source: str, is_foreign: bool) -> tuple[_Attributes, list[tuple[str, Link]]]:
    attributes = parse_attributes(source)
    return attributes, list(tag_references(name, attributes, is_foreign))


_parse_tag_cached = lru_cache(MAX_CACHED_TAGS)(_parse_tag)  # A site repeats its head on every page.


def _base_url(href: str | None, url: str, encoding: str) -> str | None:
    if href is None:
        return url
    return None if _OTHER_SCHEME.match(href) else normalize(href, url, encoding) or url


def _clean_text(text: str) -> str:
    return well_formed(" ".join(words(text))[:MAX_TEXT_LENGTH])
