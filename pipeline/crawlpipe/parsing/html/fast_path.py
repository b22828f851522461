"""The fast lane of the link scanner: one regular expression that passes over all that cannot matter.

It accepts a subset of what `Tags` reads, and reads it the same way, so leaving it out changes nothing but the time.
"""

import re

from crawlpipe.parsing.html.grammar import (
    ATTRIBUTE_NAME,
    ATTRIBUTES,
    BOGUS_COMMENT,
    COMMENT,
    GAP,
    LONE_BRACKET,
    NAME_END,
    SPACE,
    TAG_NAME,
    VALUE,
    many,
    unescape_value,
)
from crawlpipe.parsing.html.link_attributes import URL_ATTRIBUTES
from crawlpipe.parsing.html.svg_mathml import ROOTS
from crawlpipe.parsing.html.tokenizer import RAW_TEXT
from crawlpipe.parsing.links import PAGE, Link

_NOTABLE = "|".join(sorted({*URL_ATTRIBUTES, *RAW_TEXT, *ROOTS, "base", "frameset", "meta", "noscript", "template"}))
_COMMON = ("span", "code", "li", "p", "td", "div", "em", "tr", "ul", "dt", "dd")
_NAVIGATION = "prev|next|up|index|search|author|copyright|made|alternate|preconnect|dns-prefetch"


def _tidy_attributes_but(names: str) -> str:
    """Attributes as most pages write them. A style that has no bracket, even as a reference, names no URL."""
    return many(f' (?!{names})[a-z-]++="[^"]*+"', ' style="[^"(&@]*+"')


def _attributes_but(names: str) -> str:
    return many(f"{GAP}(?!(?i:{names})[{SPACE}/>=]){ATTRIBUTE_NAME}{VALUE}")


# What follows the "<" of a token that says nothing. The engine rejects a choice by its first literal at almost no
# cost, so the commonest spellings come first, and the whole grammar last.
_DULL = (
    "/[a-z]++>",
    *(name + rest for name in _COMMON for rest in (' class="[^"]*+">', ">")),
    f"(?!(?:{_NOTABLE})[ />])[a-z][a-z0-9]*+{_tidy_attributes_but('style')} ?+/?+>",
    f'link rel="(?:{_NAVIGATION})"{_tidy_attributes_but("style")} ?+/?+>',
    f"meta{_tidy_attributes_but('style|name|http-equiv')} ?+/?+>",
    f"a(?= id=| name=){_tidy_attributes_but('style|href')}>",
    f"(?!a )(?!(?i:{_NOTABLE}){NAME_END}){TAG_NAME}{_attributes_but('style')}{GAP}>",
    f"/{TAG_NAME}{ATTRIBUTES}{GAP}>",
    f"(?>{COMMENT}|{BOGUS_COMMENT}|{LONE_BRACKET})",
)

# The fragment is left out but for its mark, so that links to one page's sections are one reference.
_HREF = r'href="([^"#\0]*+(?:(?<!&)#|(?=")))[^"]*+"'
_BEFORE_HREF = (
    f'(?: class="[^"]*+" | |{_tidy_attributes_but("href|style")} |{_attributes_but("href|style")}[{SPACE}]++)'
)
_AFTER_HREF = f'(?:>| title="[^"]*+">|{_tidy_attributes_but("style")}>|{_attributes_but("style")}{GAP}>)'
_ANCHOR = f"a{NAME_END}{_BEFORE_HREF}{_HREF}{_AFTER_HREF}"

# From one "<" over dull tokens and text, to just after an anchor or just after the "<" of any other token.
_RUN = re.compile(f"<{many(*(token + '[^<]*+<' for token in _DULL))}(?:{_ANCHOR}|)", re.ASCII)


def skim(text: str, position: int, references: dict[str, Link]) -> int:
    """Note the plain anchors from `position` on, and return where a token needs a closer look."""
    for run in _RUN.finditer(text, position):
        if (href := run[1]) is None:
            return run.end() - 1
        references[unescape_value(href) if "&" in href else href] = PAGE
    return len(text)
