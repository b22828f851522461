"""Reads the main text of one body. The libraries are imported on first use, so a worker may import this module."""

from importlib import import_module
from importlib.util import find_spec
from typing import Literal, NamedTuple

from crawlpipe.model.encodings import well_formed
from crawlpipe.parsing.body.charsets import is_html
from crawlpipe.parsing.body.sniffing import sniff
from crawlpipe.parsing.text.extracted import MAX_TEXT_BYTES, TOO_LONG, Extracted
from crawlpipe.parsing.text.plain_text import read_plain_text

Kind = Literal["html", "pdf", "plain"]

_LIBRARIES = ("pypdfium2",)
_KINDS: dict[str | None, Kind] = {
    "application/pdf": "pdf",
    "application/x-pdf": "pdf",
    "text/markdown": "plain",
    "text/plain": "plain",
    "text/x-markdown": "plain",
}
_SAMPLE = "<title>A</title><h1>A</h1><p>Some <a href=b>words</a>.</p>"


class Source(NamedTuple):
    """All that is needed to read a body's main text."""

    kind: Kind
    content: str | bytes  # Bytes for a PDF, and else the decoded text.
    url: str
    markdown: bool


def missing_libraries() -> list[str]:
    """Returns those of the extra `text` that are not installed. It imports none."""
    return [name for name in _LIBRARIES if find_spec(name) is None]


def load_libraries() -> None:
    """Imports the libraries, and whatever they import only when they are first called."""
    import_module("crawlpipe.parsing.text.pdf_text")
    for markdown in (False, True):
        extract(Source("html", _SAMPLE, "https://a.example/", markdown))


def kind_of(content_type: str | None, body: bytes) -> Kind | None:
    """Returns None for a body that has no main text. Servers give PDFs all sorts of types, so the signature decides."""
    if sniff(body) == "application/pdf":
        return "pdf"
    if content_type is None and not body:
        return "plain"
    return "html" if is_html(content_type) else _KINDS.get(content_type)


def extract(source: Source) -> Extracted:
    """Reads the main text and the metadata. It may take any time and memory, and raises what a library raises."""
    found = _read(source)
    if found.text is None:
        return found
    text = well_formed(found.text) if found.text.strip() else ""
    return TOO_LONG if len(text.encode()) > MAX_TEXT_BYTES else found._replace(text=text)


def _read(source: Source) -> Extracted:
    kind, content, url, markdown = source
    if isinstance(content, bytes):
        from crawlpipe.parsing.text.pdf_text import read_pdf

        return read_pdf(content)
    if kind == "html":
        from crawlpipe.parsing.text.html_page import parse_page
        from crawlpipe.parsing.text.html_text import html_main_text
        from crawlpipe.parsing.text.metadata import html_metadata

        metadata = html_metadata(page := parse_page(content), url)
        return Extracted(html_main_text(page, url, markdown), metadata)
    return read_plain_text(content)
