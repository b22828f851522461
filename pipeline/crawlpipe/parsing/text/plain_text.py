"""Cleans text that has no markup to remove."""

import re

from crawlpipe.parsing.body.sniffing import MAX_SNIFFED_BYTES
from crawlpipe.parsing.text.extracted import Extracted

_LINE_END = re.compile("\r\n?|[\v\f\x85\u2028\u2029]")
_UNPRINTABLE = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\xad\ufeff\ufffe\uffff]")  # With the soft hyphen.


def read_plain_text(text: str) -> Extracted:
    """Keeps the lines and their spaces, which Markdown and tables need."""
    if "\0" in text[:MAX_SNIFFED_BYTES]:
        return Extracted("", detail="The body is binary, though it is served as text.")
    return Extracted(printable(text).rstrip().lstrip("\n"))


def printable(text: str) -> str:
    """Returns the text with line feeds for all line ends, and with no other control character than the tab."""
    return _UNPRINTABLE.sub("", _LINE_END.sub("\n", text))
