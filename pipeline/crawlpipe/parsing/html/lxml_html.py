"""Copies the tree of `page.css` into lxml, so that XPath finds what CSS and a browser find.

lxml's own parser builds another tree: it adds no `tbody`, and silently drops all that follows 2,048 open tags.
"""

import re
from collections.abc import Iterator

from lxml import etree, html
from selectolax.lexbor import LexborNode

from crawlpipe.parsing.html.css_tree import build_css_tree
from crawlpipe.parsing.html.lxml_xml import Element, xml_characters

MAX_XPATH_DEPTH = 10_000  # lxml walks up to the root to add a comment, and to sort matches.

_NOT_IN_NAMES = re.compile("[\x00-\x20&<>/\"'{\ufffe\uffff]")  # lxml refuses them, and no expression could name them.


def html_tree(text: str) -> Element:
    """Returns the root element. Raises ValueError for a page that is too deep, or that `page.css` refuses."""
    top = build_css_tree(text).root
    assert top is not None  # The parser makes one for any text.
    root: Element = html.Element("html", _attributes(top))
    open_elements = [(root, _children(top))]
    while open_elements:
        if len(open_elements) > MAX_XPATH_DEPTH:
            raise ValueError(f"The page is nested more than {MAX_XPATH_DEPTH} deep, which is too deep for XPath.")
        parent, children = open_elements[-1]
        if (node := next(children, None)) is None:
            open_elements.pop()
        elif node.is_element_node:
            open_elements.append((etree.SubElement(parent, _name(node.tag or ""), _attributes(node)), _children(node)))
        elif node.is_comment_node:
            parent.append(comment := etree.Comment())
            comment.text = xml_characters(node.html or "")[len("<!--") : -len("-->")]
        elif node.is_text_node:
            _append_text(parent, xml_characters(node.text_content or ""))
    return root


def _children(parent: LexborNode) -> Iterator[LexborNode]:
    node = parent.first_child
    while node is not None:
        yield node
        node = node.next


def _append_text(parent: Element, text: str) -> None:
    if (last := next(reversed(parent), None)) is None:
        parent.text = (parent.text or "") + text
    else:
        last.tail = (last.tail or "") + text


def _attributes(node: LexborNode) -> dict[str, str]:
    return {_name(name): xml_characters(value or "") for name, value in node.attributes.items()}


def _name(name: str) -> str:
    return _NOT_IN_NAMES.sub("_", name)
