"""Reads a page's tree for its references, title and meta tags. URLs stay as written: a `base` may come after them."""

import re
from collections.abc import Iterable
from contextlib import suppress

from turbohtml import Element, Namespace, Node, Text

from crawlpipe.model.encodings import well_formed
from crawlpipe.model.urls import ROUTE_STARTS
from crawlpipe.parsing.headers.refresh import split_refresh
from crawlpipe.parsing.html.css_links import css_references
from crawlpipe.parsing.html.flat_tree import build_flat_tree
from crawlpipe.parsing.html.link_attributes import (
    BACKGROUND_ATTRIBUTES,
    LINK_TAGS,
    background_references,
    element_references,
    rel_values,
)
from crawlpipe.parsing.html.tree import build_tree
from crawlpipe.parsing.link_resolver import ASSET, PAGE, LinkRole
from crawlpipe.parsing.robots.meta_directives import restricts_robots

MAX_TEXT_LENGTH = 2048  # Of a title, and of a link's text or rel.
MAX_READS = 4  # Times the page's length. Only the tree builder's copies, or anchors in anchors, can pass it.

_SHORT = 200  # Characters that are not worth counting.
_HEAD_LENGTH = 32_768
_FRAMESET = re.compile("<[fF][rR][aA][mM][eE][sS]")
_MAY_NAME_URL = re.compile(r"[lLtT]\(|\\")
_WITH_BACKGROUND = ",".join(f"[{name}]" for name in BACKGROUND_ATTRIBUTES)
_NOT_TEXT = "iframe,noembed,noframes,script,style,textarea"


class _Tangled(Exception):
    """The tree repeats the page's text too often."""


def read_references(text: str, link_text: bool, skip_nofollow: bool = False, routes: bool = False) -> "References":
    """Returns what the page's tree says or, where a tree cannot be had or may lose links, what its tags say."""
    # After any text or `body` tag, a tree drops a frameset. After a frameset, it drops all else.
    if not _FRAMESET.search(text, 0, _HEAD_LENGTH) and (tree := build_tree(text)) is not None:
        with suppress(_Tangled):
            page = References(tree, link_text, MAX_READS * len(text), skip_nofollow, routes)
            if not page.firsts.get("refresh"):  # A tree closes a `noscript` in the head early, and so may obey it.
                return page
    return References(build_flat_tree(text), link_text, float("inf"), skip_nofollow, routes)


class References:
    def __init__(
        self, tree: Node, link_text: bool, max_characters: float, skip_nofollow: bool = False, routes: bool = False
    ) -> None:
        self.roles: dict[str, LinkRole] = {}  # By reference.
        self.firsts: dict[str, str | None] = {}  # Of base, canonical, refresh and title, only the first counts.
        self.metas: dict[tuple[str, str], None] = {}
        self.inline_frames: dict[str, None] = {}  # The markup in each `srcdoc`.
        self._anchors: dict[str, Element] = {}  # The first for each reference.
        self._characters_left, self._routes = max_characters, routes
        if skip_nofollow:
            self._unlink_nofollow(tree)
        self._read(tree)
        if link_text:
            self._read_link_text(tree)

    def _unlink_nofollow(self, tree: Node) -> None:
        for element in tree.select("a[rel],area[rel],link[rel]"):
            if len(rel := element.attr("rel") or "") > _SHORT:
                self._count(len(rel))
            if "nofollow" in rel.lower().replace(",", " ").split():  # Commas are a common slip.
                for name in ("href", "xlink:href"):
                    element.attrs.pop(name, None)

    def _read(self, tree: Node) -> None:
        for template in tree.select("template"):
            # A shadow root is part of the page, and any other template is not.
            if template.attr("shadowrootmode") is None and template.namespace is Namespace.HTML:
                template.extract()
        self._read_elements(tree)
        self._read_style_attributes(tree)
        for element in tree.select(_WITH_BACKGROUND):
            self._read_background(element)

    def _read_elements(self, tree: Node) -> None:
        """Reads anchors with no further call, since they are most of the elements."""
        anchors, roles = self._anchors, self.roles
        for element in tree.iter_elements(LINK_TAGS):
            if (tag := element.tag) != "a" and tag != "area":
                self._read_other(tag, element)
            elif (href := element.attr("href")) is not None or (href := element.attr("xlink:href")) is not None:
                if len(href) > _SHORT:
                    self._count(len(href))
                # Links to one page's sections are one reference. The mark keeps a space before it.
                if "#" in href and not (href.startswith(ROUTE_STARTS, end := href.find("#") + 1) and self._routes):
                    href = href[:end]
                if href not in anchors:
                    anchors[href], roles[href] = element, PAGE

    def _read_style_attributes(self, tree: Node) -> None:
        styles: dict[str, None] = {}
        for element in tree.select("[style]"):
            if len(style := element.attr("style") or "") > _SHORT:
                self._count(len(style))
            styles[style] = None
        for style in filter(_MAY_NAME_URL.search, styles):  # Most have no function, or only colours.
            self._add_assets(css_references(style))

    def _read_other(self, tag: str, element: Element) -> None:
        if tag == "meta":
            self._read_meta(element)
        elif tag == "style":
            own_text = (child.data for child in element if isinstance(child, Text))  # In SVG it can hold elements.
            self._add_assets(css_references("".join(own_text)))
        elif tag == "title" or tag == "base":
            if tag not in self.firsts and element.namespace is Namespace.HTML:
                self._read_first(tag, _clean(element.text) if tag == "title" else element.attr("href"))
        else:
            for reference, role in element_references(tag, element):
                self.add(reference, role)
            if tag == "link" and "canonical" in rel_values(element):
                self._read_first("canonical", element.attr("href"))
            elif tag == "iframe" and (markup := element.attr("srcdoc")):
                self.inline_frames[markup] = None

    def _read_first(self, name: str, value: str | None) -> None:
        if value is not None:
            self.firsts.setdefault(name, value)

    def _read_background(self, element: Element) -> None:
        for name in BACKGROUND_ATTRIBUTES:
            if value := element.attr(name):
                self._count(len(value))
                self._add_assets(background_references(name, value))

    def _read_meta(self, meta: Element) -> None:
        name, content = (meta.attr("name") or "").strip().lower(), meta.attr("content") or ""
        if name == "robots" or (name and restricts_robots(content)):
            self.metas[well_formed(name), well_formed(content.lower())] = None
        if (meta.attr("http-equiv") or "").lower() == "refresh" and (refresh := split_refresh(content)):
            obeyed = "refresh" not in self.firsts and meta.closest("noscript") is None
            if obeyed:
                self.firsts["refresh"] = None if refresh.seconds else refresh.url
            if refresh.url is not None and (refresh.seconds or not obeyed):
                self.add(refresh.url, PAGE)

    def _read_link_text(self, tree: Node) -> None:
        for line_break in tree.remove(_NOT_TEXT).select("a br"):
            line_break.text = " "
        for reference, anchor in self._anchors.items():
            text, rel = anchor.text, anchor.attr("rel")
            if len(text) > _SHORT:
                self._count(len(text))
            self.roles[reference] = "page", _clean(text), (rel and _clean(rel.lower())) or None

    def add(self, reference: str, role: LinkRole) -> None:
        """Adds a reference. A page beats an asset."""
        if self.roles.get(reference, ASSET) is ASSET:
            self.roles[reference] = role

    def _add_assets(self, references: Iterable[str]) -> None:
        for reference in references:
            self.roles.setdefault(reference, ASSET)

    def _count(self, characters: int) -> None:
        self._characters_left -= characters
        if self._characters_left < 0:
            raise _Tangled


def _clean(text: str) -> str:
    """Collapses ASCII whitespace, as splitting bytes does, and cuts the text."""
    if text.isascii():
        return " ".join(text.split())[:MAX_TEXT_LENGTH]
    return b" ".join(well_formed(text).encode().split()).decode()[:MAX_TEXT_LENGTH]
