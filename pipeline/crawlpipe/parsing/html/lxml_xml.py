"""Reads XML into lxml, whole or not at all, and evaluates XPath with the document's own prefixes.

After one error, lxml's recovery silently drops every `&amp;`, and sometimes the rest of the document. So the usual
mistakes of feeds are repaired first, and any other is raised.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from html.entities import html5
from typing import Any

from lxml import etree

from crawlpipe.model.encodings import REPLACEMENT

Element = etree._Element

_UNDECLARED = "urn:undeclared:"  # Begins the namespace of a prefix that the document does not declare.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_AMPERSAND = re.compile(
    r"<!\[CDATA\[.*?(?:]]>|\Z)|<!--.*?(?:-->|\Z)"  # What these hold is left alone.
    r"|&(?:#(?P<number>[0-9]{1,10}|x[0-9a-fA-F]{1,10});|(?P<name>[\w.:-]++);)?",
    re.DOTALL,
)
_INTERNAL_ENTITY = re.compile(r"""<!ENTITY\s++([\w.:-]++)\s++["']""")
_PREFIX = re.compile(r"([^\W\d][\w.-]*+):(?!:)")


def xml_characters(text: str) -> str:
    """Replaces the characters that lxml cannot hold. A form feed is white space in HTML."""
    return _NOT_XML.sub(lambda match: " " if match[0] == "\f" else REPLACEMENT, text)


def evaluate(xpath: Callable[..., Any], prefixes: Mapping[str, str], expression: str, **variables: Any) -> Any:
    """Calls an lxml `xpath` method. A prefix that the document lacks matches nothing, as a name that it lacks does."""
    namespaces = {prefix: prefixes.get(prefix, _UNDECLARED + prefix) for prefix in _PREFIX.findall(expression)}
    try:
        return xpath(expression, **{"namespaces": namespaces, "smart_strings": False, **variables})
    except (etree.XPathError, ValueError) as error:
        raise ValueError(f"the XPath {expression!r} cannot be evaluated: {error}") from None


class _Parser(etree.XMLParser):
    prefixes: dict[str, str]  # Of its document. Here each element can reach them.


class _XmlElement(etree.ElementBase):
    def xpath(self, expression: str, **variables: Any) -> Any:  # type: ignore[override]
        """Evaluates XPath from this element, with the same prefixes as `page.xpath`."""
        return evaluate(super().xpath, self.getroottree().parser.prefixes, expression, **variables)


def xml_tree(text: str) -> tuple[Element, dict[str, str]]:
    """Returns the root element, and each prefix's namespace. No entity is read from a file or the network."""
    parser = _Parser(encoding="utf-8", recover=True, huge_tree=True, resolve_entities="internal")  # type: ignore[arg-type]
    parser.set_element_class_lookup(etree.ElementDefaultClassLookup(element=_XmlElement))
    root = etree.fromstring(_repaired(text).encode(), parser)
    for error in parser.error_log.filter_from_fatals():
        raise ValueError(f"the XML cannot be read whole: {error.message.strip()}, in line {error.line}")
    parser.prefixes = _apply_prefixes(root)
    return root, parser.prefixes


def _repaired(text: str) -> str:
    """Repairs space before the declaration, control characters, a bare `&`, and HTML's entities."""
    declared = {"amp", "lt", "gt", "quot", "apos", *_INTERNAL_ENTITY.findall(text)}
    return _AMPERSAND.sub(partial(_reference, declared), xml_characters(text.lstrip()))


def _reference(declared: set[str], match: re.Match[str]) -> str:
    name, number = match["name"], match["number"]
    if match[0][0] == "<" or name in declared:
        return match[0]
    if number:
        code = int(number[1:], 16) if number[0] == "x" else int(number)
        return REPLACEMENT if code > 0x10FFFF or _NOT_XML.match(chr(code)) else match[0]
    return "".join(f"&#{ord(each)};" for each in html5.get(f"{name};", match[0]))


def _apply_prefixes(root: Element) -> dict[str, str]:
    """Takes elements out of default namespaces, and puts all with one prefix in that prefix's first namespace."""
    prefixes: dict[str, str] = {}
    for _, (prefix, namespace) in etree.iterwalk(root, events=("start-ns",)):
        prefixes.setdefault(prefix, namespace)
    for element in root.iter(etree.Element):
        undeclared, _, name = element.tag.rpartition("}")[2].rpartition(":")
        if prefix := element.prefix or undeclared:
            name = f"{{{prefixes.get(prefix, _UNDECLARED + prefix)}}}{name}"
        if name != element.tag:
            element.tag = name
    return prefixes
