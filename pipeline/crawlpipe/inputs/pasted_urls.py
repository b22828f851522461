"""Parses URLs as people type and paste them."""

import re

from crawlpipe.inputs.file_names import is_file_name
from crawlpipe.model.urls import normalize, origin_of

SPACES = " \t\r\n\xa0\u2009\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"
QUOTES = '"\u201c\u201d\u201e\xab\xbb<>'
APOSTROPHES = "'`\u2018\u2019"
SCHEME = re.compile(r"https?:", re.IGNORECASE)
# Stricter than the URL standard, for which a word, a price and an email address are all hosts.
BARE_HOST = re.compile(
    r"""(?://)?
    (?: (?: (?:[^\s.,;:/?#@"'=()\[\]]{1,63}\.){1,20} (?!\d)[^\0-,./:-@\[-`{-\x7f\s]{2,63} \.?
          | \d{1,3}(?:\.\d{1,3}){3} | \[[\da-f:.]+\] | localhost ) (?::\d+)?
      | [a-z][\w-]*:\d{2,5} )
    (?:[/?#]|\Z)""",
    re.IGNORECASE | re.VERBOSE,
)
BARE_NAME = re.compile(r"([^/?#:]++)(?!:)")


def parse_pasted_url(text: str) -> str | None:
    """Returns the normalized URL that a person meant, if any. A bare domain gets https://, but `report.pdf` is none."""
    text = strip_quotes(text)
    if is_file_name(bare_name(text)):
        return None
    if BARE_HOST.match(text) and not SCHEME.match(text):
        text = "https://" + text.removeprefix("//")
    url = normalize(text, routes=True)  # Only a crawl that renders keeps the route.
    # The standard allows these in a host, but there they are a table's delimiters.
    return None if url is None or re.search("[,;]", origin_of(url)) else url


def bare_name(text: str) -> str:
    """Returns in lower case the name that the text starts with; "" if a scheme or a port shows that it is a host."""
    match = BARE_NAME.match(text)
    return match[1].lower().rstrip(".") if match else ""


def is_url(cell: str) -> bool:
    """Whether a cell holds a URL. A tab, which the standard drops from a URL, shows that this is several cells."""
    return "\t" not in cell and parse_pasted_url(cell) is not None


def strip_quotes(text: str) -> str:
    """Returns the text without the spaces and quotes around it. A URL may itself end with an apostrophe."""
    text = text.strip(SPACES + QUOTES)
    return text.strip(SPACES + APOSTROPHES) if text[:1] in APOSTROPHES else text
