"""Finds damage that PDFium would repair or skip in silence, and so give a part of the text for the whole."""

import re
import zlib

_END = b"%%EOF"
_LINEARIZED_LENGTH = re.compile(rb"/Linearized\s[^>]*?/L\s+(\d{1,15})")  # ISO 32000-1, annex F.
_MORE_OBJECTS = re.compile(rb"\A[\s\0]*+(?:\d[\d\s]*+(?:ob?)?\Z|xref|endstream)|\d\s++obj\b")
_TABLE_OFFSET = re.compile(rb"startxref\s+(\d{1,15})")
_DEFLATED_STREAM = re.compile(rb"/Filter\s*+\[?\s*+/FlateDecode(?:(?!endobj).){0,500}?stream\r?\n", re.DOTALL)
_HEAD_BYTES = 1024
_ZLIB_HEAD_BYTES = 2
_STEP_BYTES = 4096  # Each may inflate a thousandfold.
_FLUSH_MARK = b"\0\0\xff\xff"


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
    starts = (stream.end() for stream in _DEFLATED_STREAM.finditer(pdf))
    return not all(_inflates(pdf[start : pdf.find(b"endstream", start)]) for start in starts)


def _inflates(stream: bytes) -> bool:
    """Some writers leave out the checksum or the last block's mark (RFC 1950, 1951), which loses nothing."""
    inflater, checksum = zlib.decompressobj(-zlib.MAX_WBITS), 1
    try:
        for start in range(_ZLIB_HEAD_BYTES, len(stream), _STEP_BYTES):
            checksum = zlib.adler32(inflater.decompress(stream[start : start + _STEP_BYTES]), checksum)
    except zlib.error:
        return False
    if not inflater.eof:
        return not stream.strip() or stream.rstrip().endswith(_FLUSH_MARK)
    return inflater.unused_data.startswith(checksum.to_bytes(4)) or len(inflater.unused_data.rstrip()) < 4
