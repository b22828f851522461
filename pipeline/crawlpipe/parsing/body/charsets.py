"""What type a body has, and what text its bytes stand for."""

import codecs
import re
from collections.abc import Callable, Sequence

from crawlpipe.model.encodings import REPLACEMENT, decode, encoding_named, well_formed
from crawlpipe.parsing.body.sniffing import sniff
from crawlpipe.parsing.html.grammar import EQUALS, SPACE, many, read_attributes
from crawlpipe.parsing.html.tokenizer import RAW_TEXT, Tags

MAX_PRESCAN_BYTES = 1024
MAX_META_BYTES = 65_536  # A browser's parser also obeys a meta that lies beyond the prescan.

_HTML = frozenset({"text/html", "application/xhtml+xml"})
_UNKNOWN = frozenset({None, "unknown/unknown", "application/unknown"})
_TEXT_APPLICATIONS = frozenset(
    f"application/{name}"
    for name in ("ecmascript", "javascript", "json", "x-javascript", "x-ndjson", "x-yaml", "xml", "yaml")
)
_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
# A declaration that could be read as ASCII cannot be right about these.
_DECLARED_INSTEAD = {"utf-16le": "utf-8", "utf-16be": "utf-8", "x-user-defined": "windows-1252"}

_TOKEN = r"[\w!#$%&'*+.^`|~-]++"
_IN_QUOTES = many(r'[^"\\]++', r"\\.?")
_LIST_ITEM = re.compile(many('[^",]++', f'"{_IN_QUOTES}"?'), re.DOTALL)
_ESSENCE = re.compile(rf"\s*+({_TOKEN}/{_TOKEN})\s*+(?![^;])", re.ASCII)
_PARAMETER = re.compile(rf';\s*+([^;=]*+)(?:=(?:"({_IN_QUOTES})[^;]*+|([^;]*+))|)', re.DOTALL)

_META_WITH_CHARSET = re.compile(rb"<meta[^<]*?charset", re.IGNORECASE)
_RAW_TEXT_START = re.compile(f"<(?:{'|'.join(sorted(RAW_TEXT))})", re.IGNORECASE)
_CHARSET_IN_CONTENT = re.compile(rf"""charset{EQUALS}(?:"([^"]*+)"|'([^']*+)'|([^{SPACE};]*+))""", re.I | re.ASCII)
_XML_DECLARATION = re.compile(rb"""<\?xml[^>]{0,256}?encoding\s*+=\s*+["']([\w.:-]++)["']""")
_CSS_CHARSET = re.compile(rb'@charset "([\w.:-]++)";')


def media_type(values: Sequence[str], body: bytes) -> tuple[str | None, str | None]:
    """The essence and charset, in lower case, of Content-Type headers (Fetch standard, "extract a MIME type")."""
    essence: str | None = None
    charset: str | None = None
    for item in _LIST_ITEM.findall(",".join(values)):
        if (match := _ESSENCE.match(item)) and match[1] != "*/*":
            inherited = charset if match[1].lower() == essence else None
            essence, charset = match[1].lower(), _charset_parameter(item) or inherited
    return sniff(body) if essence in _UNKNOWN else essence, charset


def is_html(essence: str | None) -> bool:
    return essence in _HTML


def is_text(essence: str | None) -> bool:
    if essence is None:
        return False
    return essence.startswith("text/") or essence.endswith(("+xml", "+json")) or essence in _TEXT_APPLICATIONS


def decode_text(body: bytes, essence: str | None, declared: str | None) -> tuple[str, str]:
    """The text, and the lower-case name of its encoding (HTML standard, "encoding sniffing algorithm")."""
    for bom, name in _BOMS.items():
        if body.startswith(bom):
            return decode(body[len(bom) :], name), name
    if encoding := (declared and encoding_named(declared)) or _declared_within(body, essence or ""):
        return decode(body, encoding), encoding
    text = _as_utf_8(body)
    return (decode(body, "windows-1252"), "windows-1252") if text is None else (text, "utf-8")


def _charset_parameter(item: str) -> str | None:
    for name, quoted, bare in _PARAMETER.findall(item):
        if name.lower() == "charset" and (label := (quoted.replace("\\", "") or bare).strip(" \t'")):
            return well_formed(label.lower())
    return None


def _declared_within(body: bytes, essence: str) -> str | None:
    encoding = next(filter(None, (read(body) for read in _declarations(essence))), None)
    return encoding and _DECLARED_INSTEAD.get(encoding, encoding)


def _declarations(essence: str) -> tuple[Callable[[bytes], str | None], ...]:
    """The places where a document of this type may name its encoding, strongest first."""
    if is_html(essence):
        return (_in_meta, _in_xml) if essence == "text/html" else (_in_xml, _in_meta)
    if essence.endswith(("/xml", "+xml")):
        return (_in_xml,)
    return (_in_css,) if essence == "text/css" else ()


def _in_xml(body: bytes) -> str | None:
    return encoding_named(match[1].decode()) if (match := _XML_DECLARATION.match(body)) else None


def _in_css(body: bytes) -> str | None:
    return encoding_named(match[1].decode()) if (match := _CSS_CHARSET.match(body)) else None


def _in_meta(body: bytes) -> str | None:
    """A meta element wins. Failing one, the prescan's find stands, and it also looks into scripts and styles."""
    if not _META_WITH_CHARSET.search(body, 0, MAX_META_BYTES):
        return None
    start = body[:MAX_META_BYTES].decode("latin-1")
    return _first_meta(start) or _first_meta(_RAW_TEXT_START.sub("<p", start[:MAX_PRESCAN_BYTES]))


def _first_meta(text: str) -> str | None:
    metas = (tag for tag in Tags(text) if tag.name == "meta")
    return next(filter(None, (_meta_encoding(read_attributes(tag.source)) for tag in metas)), None)


def _meta_encoding(attributes: dict[str, str]) -> str | None:
    if "charset" in attributes:
        return encoding_named(attributes["charset"])
    if attributes.get("http-equiv", "").lower() != "content-type":
        return None
    match = _CHARSET_IN_CONTENT.search(attributes.get("content", ""))
    return encoding_named("".join(match.groups(""))) if match else None


def _as_utf_8(body: bytes) -> str | None:
    """The text if the bytes are UTF-8, even with their last character cut short by a size limit."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        text = decoder.decode(body)
    except UnicodeDecodeError:
        return None
    cut = decoder.getstate()[0]
    if len(cut) == 1 and text.isascii():  # One high byte after ASCII is more likely the end of "caf\xe9".
        return None
    return text + REPLACEMENT if cut else text
