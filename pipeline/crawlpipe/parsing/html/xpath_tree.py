"""The tree that `page.xpath` searches. lxml is imported only when a processor asks for one."""

from collections.abc import Callable
from typing import Any


def build_xpath(text: str, is_xml: bool) -> Callable[[str], Any]:
    """Returns a function that evaluates an XPath 1.0 expression on the document.

    In XML, names in the default namespace need no prefix, and others take the prefix that the document gives them.
    """
    from lxml import etree, html

    parser = (
        etree.XMLParser(encoding="utf-8", recover=True, huge_tree=True, resolve_entities=False)
        if is_xml
        else html.HTMLParser(encoding="utf-8", huge_tree=True)
    )
    root = etree.fromstring(text.encode(), parser) if text.strip() else None
    if root is None:
        root = html.Element("html")
    prefixes: dict[str, str] = {}
    for element in root.iter(etree.Element) if is_xml else ():
        if element.prefix is None:
            element.tag = element.tag.rpartition("}")[2]
        prefixes |= {prefix: name for prefix, name in element.nsmap.items() if prefix}
    tree = root.getroottree()
    return lambda expression: tree.xpath(expression, namespaces=prefixes, smart_strings=False)
