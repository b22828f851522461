"""Reads a PDF's text with PDFium, which is not thread-safe and may crash: call it in a child process."""

import re
import unicodedata
from contextlib import closing
from threading import Lock

import pypdfium2
from pypdfium2 import raw

from crawlpipe.parsing.text.extracted import MAX_TEXT_BYTES, TOO_LONG, Extracted, unread
from crawlpipe.parsing.text.pdf_damage import has_a_broken_stream, lacks_a_part, lacks_its_end
from crawlpipe.parsing.text.pdf_metadata import pdf_metadata, pdf_title
from crawlpipe.parsing.text.plain_text import printable

_NO_PDF = unread("The PDF is broken: the body does not begin as a PDF does.")
_INCOMPLETE = unread("The PDF is broken: the server sent an incomplete file.")
_DAMAGED = unread("The PDF is broken: a part of it cannot be decoded.")
_ENCRYPTED = Extracted("", detail="The PDF is encrypted, and its text cannot be read without a password.")
_NO_TEXT = "The PDF holds no text. It may be scanned, and pictures are not read."

# PDFium puts U+0002 in place of a hyphen and the line end after it.
_SPLIT_WORD = re.compile(r"\b(\w++)\x02(?=(\w++))")
_COMPOUND = re.compile(r"\b(\w++)-(?=(\w++))")
_LIGATURE = re.compile("[\ufb00-\ufb06]")
_PDFIUM = Lock()  # For callers outside a child process, such as `crawlpipe.testing`.


def read_pdf(pdf: bytes) -> Extracted:
    if b"%PDF-" not in pdf[:1024]:
        return _NO_PDF
    if lacks_its_end(pdf):
        return _INCOMPLETE
    try:
        with _PDFIUM, pypdfium2.PdfDocument(pdf) as document:
            return _read(document, pdf)
    except pypdfium2.PdfiumError as error:
        return _ENCRYPTED if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY) else _DAMAGED


def _read(document: pypdfium2.PdfDocument, pdf: bytes) -> Extracted:
    if not raw.FPDF_DocumentHasValidCrossReferenceTable(document) and lacks_a_part(pdf):
        return _INCOMPLETE
    is_encrypted = raw.FPDF_GetSecurityHandlerRevision(document) != -1  # With an owner's password alone.
    if not is_encrypted and has_a_broken_stream(pdf):  # PDFium would end the page there.
        return _DAMAGED
    if (pages := _page_texts(document)) is None:
        return TOO_LONG
    text = clean_pages(pages)
    return Extracted(text, pdf_metadata(document), pdf_title(document), None if text else _NO_TEXT)


def _page_texts(document: pypdfium2.PdfDocument) -> list[str] | None:
    """Returns each page's text, in the order in which it is drawn, or None if there is too much."""
    pages, length = [], 0
    for number in range(len(document)):
        with closing(document[number]) as page:
            pages.append(page.get_textpage().get_text_bounded())
        if (length := length + len(pages[-1])) > MAX_TEXT_BYTES:
            return None
    return pages


def clean_pages(pages: list[str]) -> str:
    """Joins the pages, with a blank line between them and nowhere else."""
    compounds = {pair for page in pages for pair in _COMPOUND.findall(page.lower())}
    return "\n\n".join(filter(None, (_clean(page, compounds) for page in pages)))


def _clean(page: str, compounds: set[tuple[str, str]]) -> str:
    page = _LIGATURE.sub(lambda ligature: unicodedata.normalize("NFKC", ligature[0]), page)
    page = _SPLIT_WORD.sub(lambda word: word[1] + _hyphen(word[1], word[2], compounds), page)
    return "\n".join(filter(None, map(str.strip, printable(page).split("\n"))))


def _hyphen(start: str, end: str, compounds: set[tuple[str, str]]) -> str:
    """Keeps a hyphen that belongs to the word: one that it has elsewhere, or one before a name or a number."""
    starts_anew = end[0].isdigit() or (end[0].isupper() and start[-1].islower())
    return "-" if starts_anew or (start.lower(), end.lower()) in compounds else ""
