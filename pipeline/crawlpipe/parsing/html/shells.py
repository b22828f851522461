"""Tells a page that its scripts have yet to build from one that the server has built."""

import math
import re
from typing import NamedTuple

from turbohtml import Node

from crawlpipe.parsing.html.tree import build_tree

MAX_LINKS = 10  # A page with more is looked at only if it has an empty mount point.
MAX_TEXT = 200
MAX_TEXT_AROUND_MOUNT = 2000  # Menus and a footer.
MAX_MEASURED_LENGTH = 512 * 1024

_SCRIPT = re.compile("<[sS][cC][rR][iI][pP][tT]")
# Where React, Vue, Next, Nuxt, Gatsby, Svelte, Quasar and Angular put an app.
_EMPTY_MOUNT = re.compile(
    r"""<(?:div id=["']?(?:root|app|__next|__nuxt|___gatsby|svelte|q-app)(?=["'\s>])|app-root)[^<>]{0,200}+>\s*+</"""
)
_UNSEEN = "head,script,style,noscript,template,svg"
_AROUND_CONTENT = "nav,header,footer,aside"
_CODE = "script:not([type]),script[type=''],script[type=module i],script[type*=script i],script[type*=babel i]"


class PageSize(NamedTuple):
    text: float  # Characters that a reader would see, spaces aside.
    content: float  # Those outside its menus.
    has_links: bool


def looks_like_shell(markup: str, page_links: int) -> bool:
    """Whether a page runs scripts and has next to no text, or little beside an empty mount point."""
    has_mount = _EMPTY_MOUNT.search(markup) is not None
    if not (has_mount or (page_links <= MAX_LINKS and _SCRIPT.search(markup))):
        return False
    if (tree := build_tree(markup)) is None or not tree.select(_CODE):
        return False
    return _text_length(tree) < (MAX_TEXT_AROUND_MOUNT if has_mount else MAX_TEXT)


def measure_page(markup: str) -> PageSize:
    """A page that is too large for a tree has plenty of everything."""
    if len(markup) > MAX_MEASURED_LENGTH or (tree := build_tree(markup)) is None:
        return PageSize(math.inf, math.inf, True)
    has_links = bool(tree.select("a[href]"))
    return PageSize(_text_length(tree), _text_length(tree.remove(_AROUND_CONTENT)), has_links)


def _text_length(tree: Node) -> int:
    return len("".join(tree.remove(_UNSEEN).text.split()))
