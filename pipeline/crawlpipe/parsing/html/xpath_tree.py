"""The tree that `page.xpath` searches. lxml is imported only when a processor asks for one."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from crawlpipe.parsing.grammar import many

# Servers often send these as HTML, whose parser empties `<link>` and takes CDATA for a comment.
_PROLOG = many(r"\s++", r"<\?[^>]*+>", "<!--(?s:.*?)-->")
_FEED_OR_SITEMAP = re.compile(rf"{_PROLOG}<(?:rss|feed|rdf:RDF|urlset|sitemapindex)[\s>]")


def build_xpath(text: str, is_xml: bool) -> Callable[[str], Any]:
    """Returns a function that evaluates XPath 1.0 on the document. Raises ValueError if that cannot be read whole.

    In XML, names in the default namespace need no prefix, and others take the prefix that the document gives them.
    """
    from crawlpipe.parsing.html.lxml_html import html_tree
    from crawlpipe.parsing.html.lxml_xml import evaluate, xml_tree

    is_xml = bool(text.strip() and (is_xml or _FEED_OR_SITEMAP.match(text)))
    root, prefixes = xml_tree(text) if is_xml else (html_tree(text), {})
    return partial(evaluate, root.getroottree().xpath, prefixes)
