"""Guesses a missing media type (MIME Sniffing standard, "rules for identifying an unknown MIME type")."""

import re

MAX_SNIFFED_BYTES = 1445

_LEAD = rb"(?:\xef\xbb\xbf)?[\t\n\f\r ]*+"
_HTML_STARTS = rb"!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p"

# The first that matches the start of the body wins.
_SIGNATURES = {
    "text/html": _LEAD + rb"<(?i:(?:" + _HTML_STARTS + rb")[\t\n\f\r >]|!--)",
    "text/xml": _LEAD + rb"<\?xml",
    "application/pdf": rb"%PDF-",
    "application/postscript": rb"%!PS-Adobe-",
    "image/gif": rb"GIF8[79]a",
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/webp": rb"RIFF.{4}WEBPVP",
    "application/x-gzip": rb"\x1f\x8b\x08",
    "application/zip": rb"PK\x03\x04",
    "text/plain": rb"\xfe\xff|\xff\xfe|\xef\xbb\xbf|[^\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]++\Z",
    "application/octet-stream": rb".",
}
_PATTERNS = {essence: re.compile(signature, re.DOTALL) for essence, signature in _SIGNATURES.items()}


def sniff(body: bytes) -> str | None:
    """Returns the media type, or None for an empty body."""
    return next((essence for essence, start in _PATTERNS.items() if start.match(body, 0, MAX_SNIFFED_BYTES)), None)
