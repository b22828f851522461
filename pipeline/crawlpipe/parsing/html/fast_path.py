"""The link extractor's fast path: one regular expression that finds plain anchors and skips irrelevant markup.

It accepts a subset of what `Tokenizer` reads, and reads it the same way, so leaving it out changes only the time.
"""

import re

from crawlpipe.parsing.html.grammar import (
    ATTRIBUTE_NAME,
    ATTRIBUTES,
    GAP,
    NAME_END,
    NOT_A_TAG,
    SPACE,
    TAG_NAME,
    VALUE,
    many,
    unescape_value,
)
from crawlpipe.parsing.html.link_attributes import URL_ATTRIBUTES
from crawlpipe.parsing.html.svg_mathml import FOREIGN_ROOTS
from crawlpipe.parsing.html.tokenizer import RAW_TEXT
from crawlpipe.parsing.link_resolver import PAGE, Link

_STATE_TAGS = ("base", "frameset", "meta", "noscript", "template")  # They change how the page's links are read.
_RELEVANT_TAGS = "|".join(sorted({*URL_ATTRIBUTES, *RAW_TEXT, *FOREIGN_ROOTS, *_STATE_TAGS}))
_COMMON_TAGS = ("span", "code", "li", "p", "td", "div", "em", "tr", "ul", "dt", "dd")
_NAVIGATION = "prev|next|up|index|search|author|copyright|made|alternate|preconnect|dns-prefetch"


def _plain_attributes_except(names: str) -> str:
    """Returns a pattern for attributes as most pages write them. A style with no `(`, even escaped, names no URL."""
    return many(f' (?!{names})[a-z-]++="[^"]*+"', ' style="[^"(&@]*+"')


def _attributes_except(names: str) -> str:
    return many(f"{GAP}(?!(?i:{names})[{SPACE}/>=]){ATTRIBUTE_NAME}{VALUE}")


# What follows the "<" of an irrelevant token. The engine rejects a choice by its first literal at almost no
# cost, so the commonest spellings come first, and the whole grammar last.
_IRRELEVANT = (
    "/[a-z]++>",
    *(name + rest for name in _COMMON_TAGS for rest in (' class="[^"]*+">', ">")),
    f"(?!(?:{_RELEVANT_TAGS})[ />])[a-z][a-z0-9]*+{_plain_attributes_except('style')} ?+/?+>",
    f'link rel="(?:{_NAVIGATION})"{_plain_attributes_except("style")} ?+/?+>',
    f"meta{_plain_attributes_except('style|name|http-equiv')} ?+/?+>",
    f"a(?= id=| name=){_plain_attributes_except('style|href')}>",
    f"(?!a )(?!(?i:{_RELEVANT_TAGS}){NAME_END}){TAG_NAME}{_attributes_except('style')}{GAP}>",
    f"/{TAG_NAME}{ATTRIBUTES}{GAP}>",
    f"(?>{NOT_A_TAG})",
)

# The fragment is left out but for its `#`, so that links to one page's sections are one reference.
_HREF = r'href="([^"#\0]*+(?:(?<!&)#|(?=")))[^"]*+"'
_BEFORE_HREF = (
    f'(?: class="[^"]*+" | |{_plain_attributes_except("href|style")} |{_attributes_except("href|style")}[{SPACE}]++)'
)
_AFTER_HREF = f'(?:>| title="[^"]*+">|{_plain_attributes_except("style")}>|{_attributes_except("style")}{GAP}>)'
_ANCHOR = f"a{NAME_END}{_BEFORE_HREF}{_HREF}{_AFTER_HREF}"

# From one "<" over irrelevant tokens and text, to just after an anchor or just after the "<" of any other token.
_RUN = re.compile(f"<{many(*(token + '[^<]*+<' for token in _IRRELEVANT))}(?:{_ANCHOR}|)", re.ASCII)


def scan_plain_anchors(text: str, position: int, references: dict[str, Link]) -> int:
    """Adds the plain anchors from `position` on to `references`, and returns where the tokenizer must take over."""
    for run in _RUN.finditer(text, position):
        if (href := run[1]) is None:
            return run.end() - 1
        references[unescape_value(href) if "&" in href else href] = PAGE
    return len(text)
