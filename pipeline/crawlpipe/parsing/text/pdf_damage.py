"""Finds damage that PDFium would repair or skip in silence, and so give a part of the text for the whole."""

import re
import zlib

_END = b"%%EOF"
_LINEARIZED_LENGTH = re.compile(rb"/Linearized\s[^>]*?/L\s+(\d{1,15})")  # ISO 32000-1, annex F.
_MORE_OBJECTS = re.compile(rb"\A[\s\0]*+(?:\d[\d\s]*+(?:ob?)?\Z|xref|endstream)|\d\s++obj\b")
_TABLE_OFFSET = re.compile(rb"startxref\s+(\d{1,15})")
_DEFLATED_STREAM = re.compile(rb"/Filter\s*+\[?\s*+/FlateDecode(?:(?!endobj).){0,500}?stream\r?\n", re.DOTALL)
_HEAD_BYTES = 1024
_STEP_BYTES = 4096


def lacks_its_end(pdf: bytes) -> bool:
    """Whether the file stops early. An updated or linearized one has several end marks. Junk may follow the last."""
    _, mark, rest = pdf.rpartition(_END)
    declared = _LINEARIZED_LENGTH.search(pdf, 0, _HEAD_BYTES)
    return not mark or bool(_MORE_OBJECTS.search(rest)) or bool(declared and len(pdf) < int(declared[1]))


def lacks_a_part(pdf: bytes) -> bool:
    """Whether the last cross-reference table lies before its stated offset. Ask only if PDFium found none there."""
    declared = _TABLE_OFFSET.match(pdf, max(0, end := pdf.rfind(b"startxref")))
    found = max(pdf.rfind(b"xref", 0, end), pdf.rfind(b"/XRef", 0, end))
    return declared is None or found < int(declared[1])


def has_a_broken_stream(pdf: bytes) -> bool:
    """Whether a compressed stream does not inflate. The file must not be encrypted."""
    return not all(_inflates(pdf, stream.end()) for stream in _DEFLATED_STREAM.finditer(pdf))


def _inflates(pdf: bytes, start: int) -> bool:
    if pdf[start : start + 16].lstrip().startswith(b"endstream"):
        return True
    inflater = zlib.decompressobj()
    try:
        while start < len(pdf) and not inflater.eof:
            inflater.decompress(pdf[start : start + _STEP_BYTES])
            start += _STEP_BYTES
    except zlib.error:
        return False
    return inflater.eof
