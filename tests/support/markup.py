"""A page's links according to lexbor's tree, to compare ours with, and real pages to compare them on."""

from pathlib import Path

import pytest
from ada_url import URL, join_url
from selectolax.lexbor import LexborHTMLParser

from crawlpipe.model.urls import normalize

MANUALS = {
    "python3.11-doc": Path("/usr/share/doc/python3.11/html"),
    "postgresql-doc-15": Path("/usr/share/doc/postgresql-doc-15/html"),
}
PAGES = {"a[href]": "href", "area[href]": "href", "frame[src]": "src", "iframe[src]": "src"}
ASSETS = {
    "img[src], script[src], source[src], video[src], audio[src], embed[src]": "src",
    "object[data]": "data",
    "link[href][rel~=stylesheet i], link[href][rel~=icon i], link[href][rel~=preload i]": "href",
}


def manual(package):
    """Yields each page of a Debian manual, as its URL and text. Skips the calling test when it is not installed."""
    root = MANUALS[package]
    if not (root / "index.html").exists():
        pytest.skip(f"the Debian package {package} is not installed")
    for path in sorted(root.rglob("*.html")):
        yield f"http://a.example/{path.relative_to(root)}", path.read_text("utf-8")


def lexbor_links(text, url):
    """Returns the kind of each URL that lexbor's tree links to, and its title."""
    tree = LexborHTMLParser(text)
    base = next((node.attributes["href"] or "" for node in tree.css("base[href]") if is_html(node)), "")
    base = join_url(url, base) if URL.can_parse(base, url) else url
    kinds = {}
    for kind, selectors in (("asset", ASSETS), ("page", PAGES)):
        for selector, attribute in selectors.items():
            for node in tree.css(selector):
                value = node.attributes.get(attribute) or ""
                if (node.tag == "a" or is_html(node)) and (node.tag in ("a", "area") or value.strip()):
                    kinds[normalize(value, base)] = kind
    kinds.pop(None, None)
    title = next((node.text() for node in tree.css("title") if is_html(node)), "")
    return kinds, " ".join(word.decode() for word in title.encode().split()) or None


def is_html(node):
    while node := node.parent:
        if node.tag in ("svg", "math"):
            return False
        if node.tag.lower() in ("foreignobject", "desc", "mtext"):
            return True
    return True
