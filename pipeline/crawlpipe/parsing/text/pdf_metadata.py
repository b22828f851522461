"""Reads a PDF's title, author, subject, language and dates."""

import ctypes
import re
from collections.abc import Callable
from datetime import datetime

import pypdfium2

from crawlpipe.model.result_fields import MetadataFields
from crawlpipe.parsing.text.plain_text import printable

MAX_FIELD_CHARACTERS = 2000

# ISO 32000-1, section 7.9.4. All after the year is optional.
_DATE = re.compile(r"(?:D:)?(\d{4})(\d\d)?(\d\d)?(?:(\d\d)(\d\d)?(\d\d)?(?:(Z)|([+-]\d\d)'?(\d\d)?)?)?(?![\d-])", re.A)


def pdf_title(document: pypdfium2.PdfDocument) -> str | None:
    return _field(document, "Title")


def pdf_metadata(document: pypdfium2.PdfDocument) -> MetadataFields:
    return {
        "description": _field(document, "Subject"),
        "language": _string(pypdfium2.raw.FPDFCatalog_GetLanguage, document),
        "author": _field(document, "Author"),
        "published": iso_date(_field(document, "CreationDate") or ""),
        "modified": iso_date(_field(document, "ModDate") or ""),
        "opengraph": {},
        "json_ld": [],
    }


def iso_date(written: str) -> str | None:
    """Returns a PDF's date in ISO 8601, or None if it is no date."""
    if not (match := _DATE.match(written)):
        return None
    year, month, day, hour, minute, second, utc, zone_hours, zone_minutes = match.groups()
    zone = f"{zone_hours}:{zone_minutes or '00'}" if zone_hours else utc or ""
    time = f"T{hour}:{minute or '00'}:{second or '00'}{zone}" if hour else ""
    try:
        datetime.fromisoformat(date := f"{year}-{month or '01'}-{day or '01'}{time}")
    except ValueError:
        return None
    return date


def _field(document: pypdfium2.PdfDocument, name: str) -> str | None:
    return _string(pypdfium2.raw.FPDF_GetMetaText, document, name.encode())


def _string(get: Callable[..., int], *arguments: object) -> str | None:
    """Calls a PDFium function that fills a buffer with UTF-16. pypdfium2's own wrapper raises on a lone surrogate."""
    size = get(*arguments, None, 0)
    get(*arguments, buffer := (ctypes.c_ushort * (size // 2))(), size)
    return " ".join(printable(bytes(buffer).decode("utf-16-le", "ignore")).split())[:MAX_FIELD_CHARACTERS] or None
