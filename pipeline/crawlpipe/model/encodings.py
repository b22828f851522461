"""The encodings of the WHATWG Encoding standard, on Python's codecs."""

import codecs
import re
from collections.abc import Mapping, Sequence
from functools import cache
from urllib.parse import quote_from_bytes, urlencode

import webencodings

REPLACEMENT = "\ufffd"

_SURROGATE = re.compile("[\ud800-\udfff]")
_PRINTABLE = bytes(range(0x21, 0x7F))
_PERCENT_ENCODED = {byte: f"%{byte:02X}" for byte in range(0x80, 0x100)}
_AS_REFERENCE = "crawlpipe.reference"

# Python's codec of the same name knows fewer characters than browsers do.
_DECODERS = {"gbk": "gb18030", "iso-2022-jp": "iso2022_jp_ext"}

# Encodings that cannot be used in a URL, so their pages send UTF-8 ("get an output encoding").
_SEND_UTF_8 = frozenset({"utf-8", "utf-16le", "utf-16be", "replacement"})

# Where an encoder of the standard differs from Python's. A refused character is sent as a reference.
_SWAPPED: dict[str, Mapping[int, int | str]] = {
    "shift_jis": str.maketrans("\u2212\u00a5\u203e", "\uff0d\\~"),
    "iso-2022-jp": str.maketrans("\x0e\x0f\x1b", REPLACEMENT * 3),
    "gb18030": {0xE5E5: "%26%2358853%3B"},
}


def lookup_encoding(label: str) -> str | None:
    """Returns the standard's lower-case name for a label such as `Latin1`."""
    encoding = webencodings.lookup(label) if label.isascii() else None
    return encoding.name if encoding else None


def decode(data: bytes, encoding: str) -> str:
    """Returns the text, with U+FFFD for each invalid sequence. `encoding` is a name from `lookup_encoding`."""
    if encoding == "replacement":
        return REPLACEMENT if data else ""
    if encoding.startswith("windows-"):
        return codecs.charmap_decode(data, "replace", _windows_table(encoding))[0]
    codec = codecs.lookup(_DECODERS[encoding]) if encoding in _DECODERS else webencodings.lookup(encoding).codec_info
    return codec.decode(data, "replace")[0]


def encode_query(query: str, encoding: str) -> str:
    """Returns a query as a page in that encoding sends it (URL standard, "percent-encode after encoding")."""
    name = lookup_encoding(encoding)
    if name is None or name in _SEND_UTF_8:
        return query
    text = well_formed(query).translate(_SWAPPED.get(name, {}))
    return quote_from_bytes(webencodings.lookup(name).codec_info.encode(text, _AS_REFERENCE)[0], _PRINTABLE)


def encode_form(fields: Sequence[tuple[str, str]], encoding: str) -> str:
    """Returns a form's fields as a page in that encoding sends them. `encoding` is a name from `lookup_encoding`."""
    codec = webencodings.lookup("utf-8" if encoding in _SEND_UTF_8 else encoding).codec_info
    return urlencode([tuple(codec.encode(text, "xmlcharrefreplace")[0] for text in field) for field in fields])


def escape_bytes(header_value: str) -> str:
    """Percent-encodes the non-ASCII bytes of a header value that was decoded as Latin-1."""
    return header_value if header_value.isascii() else header_value.translate(_PERCENT_ENCODED)


def well_formed(text: str) -> str:
    """Returns the text with U+FFFD for each lone surrogate, which neither UTF-8 nor JSON can carry."""
    if not text.isascii():
        try:
            text.encode("utf-16")  # On a page, in a sixth of the time of a search.
        except UnicodeEncodeError:
            return _SURROGATE.sub(REPLACEMENT, text)
    return text


@cache
def _windows_table(encoding: str) -> str:
    """Returns each byte's character. Browsers read unassigned bytes from 0x80 to 0x9F as control characters."""
    table = webencodings.lookup(encoding).codec_info.decode(bytes(range(256)), "replace")[0]
    return "".join(chr(byte) if char == REPLACEMENT and byte < 0xA0 else char for byte, char in enumerate(table))


def _as_reference(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(f"%26%23{ord(char)}%3B" for char in error.object[error.start : error.end]), error.end


codecs.register_error(_AS_REFERENCE, _as_reference)
