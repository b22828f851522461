"""The grammar of HTML's tokens as regular expressions (HTML standard, "Tokenization").

Every repetition is possessive, so matching never backtracks and needs no memory that grows with the input.
"""

import html
import re
from html.entities import html5

from crawlpipe.model.encodings import REPLACEMENT, decode


def many(*choices: str) -> str:
    """Returns a possessive pattern for any number of the choices.

    Before Python 3.11.5, a possessive group that fails midway does not rewind. A last choice that fails at once does.
    """
    return f"(?:{'|'.join(choices)}|(?!))*+"


SPACE = r"\t\n\f\r "
NAME_END = rf"(?=[{SPACE}/>])"
TAG_NAME = rf"[a-zA-Z][^{SPACE}/>]*+"
GAP = rf"[{SPACE}/]*+"
ATTRIBUTE_NAME = rf"[^{SPACE}/>][^{SPACE}/>=]*+"
EQUALS = rf"[{SPACE}]*+=[{SPACE}]*+"
VALUE = rf"""(?>{EQUALS}(?:"[^"]*+"?|'[^']*+'?|[^{SPACE}>]*+)|)"""
ATTRIBUTES = many(GAP + ATTRIBUTE_NAME + VALUE)

# What can follow a "<" and be no tag. Like a quoted value, each runs to the end of the text if it is never closed.
COMMENT = rf"!--(?>-?>|{many('[^-]++', '-(?!-!?>)')}(?:--!?>|))"
BOGUS_COMMENT = r"(?:[!?]|/(?![a-zA-Z]))[^>]*+>?+"
NOT_A_TAG = f"{COMMENT}|{BOGUS_COMMENT}|(?![a-zA-Z!?/])"  # The last is a "<" that is only text.
CDATA = rf"!\[CDATA\[{many('[^]]++', '](?!]>)')}(?:]]>|)"

_ATTRIBUTE = re.compile(rf"""({ATTRIBUTE_NAME})(?:{EQUALS}(?:"([^"]*+)"|'([^']*+)'|([^{SPACE}>]*+))|)""")
_REFERENCE = re.compile(r"&(?:#([xX][0-9a-fA-F]++|[0-9]++);?|([a-zA-Z0-9]++[;=]?))")
_WORD = re.compile(f"[^{SPACE}]+")


def parse_attributes(source: str) -> dict[str, str]:
    """Returns the decoded attributes from the text between a tag's name and its end. The first of a name counts."""
    found = _ATTRIBUTE.findall(source.replace("\0", REPLACEMENT))
    return {name.lower(): unescape_value(double or single or bare) for name, double, single, bare in reversed(found)}


def unescape_value(value: str) -> str:
    """Decodes an attribute's character references. Unlike in text, `&copy=2` and `&copyright` stay as they are."""
    return _REFERENCE.sub(_reference_in_value, value) if "&" in value else value


def unescape_text(text: str) -> str:
    return _REFERENCE.sub(_reference_in_text, text) if "&" in text else text


def character(code: int) -> str:
    """Returns the character that a numeric escape names, or U+FFFD for zero, a surrogate or too large a number."""
    return REPLACEMENT if code == 0 or code > 0x10FFFF or 0xD800 <= code <= 0xDFFF else chr(code)


def words(text: str) -> list[str]:
    """Splits at ASCII whitespace only."""
    return _WORD.findall(text)


def tag_names(text: str) -> frozenset[str]:
    return frozenset(words(text))


def _reference_in_value(match: re.Match[str]) -> str:
    return _numeric_reference(match[1]) if match[1] else html5.get(match[2], match[0])


def _reference_in_text(match: re.Match[str]) -> str:
    return _numeric_reference(match[1]) if match[1] else html.unescape(match[0])


def _numeric_reference(number: str) -> str:
    # Eight digits are already past the last code point, and Python refuses to convert thousands.
    code = int(number.lstrip("xX0")[:8] or "0", 16 if number[0] in "xX" else 10)
    return decode(bytes([code]), "windows-1252") if 0x80 <= code <= 0x9F else character(code)
