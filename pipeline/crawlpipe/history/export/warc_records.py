"""Writes exchanges as WARC 1.1 records."""

import io
import uuid
from datetime import UTC, datetime
from typing import Any, BinaryIO

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawlpipe.model.crawls import Crawl
from crawlpipe.model.exchanges import Exchange, Headers
from crawlpipe.model.urls import origin_of
from crawlpipe.version import VERSION

_SPECIFICATION = "https://iipc.github.io/warc-specifications/specifications/warc-format/warc-1.1/"
_RENAMED_PREFIX = "X-Crawler-"  # Starts the name of a header that would be untrue of the stored body.


class _HttpHead(StatusAndHeaders):  # type: ignore[misc]
    """An HTTP head that keeps its bytes as received, where warcio would escape all that is not ASCII."""

    def compute_headers_buffer(self, header_filter: object = None) -> None:
        first = f"{self.protocol} {self.statusline}" if self.protocol else self.statusline
        lines = [first, *(f"{name}: {value}" for name, value in self.headers), "", ""]
        self.headers_buff = "\r\n".join(lines).encode("latin-1", "replace")


class WarcWriter:
    """Writes one file, which starts with a `warcinfo` record. It is compressed if its name ends in .gz."""

    def __init__(self, file: BinaryIO, filename: str, crawl: Crawl) -> None:
        self._writer = WARCWriter(file, gzip=filename.lower().endswith(".gz"), warc_version="1.1")
        info = {
            "software": f"crawlpipe/{VERSION}",
            "format": "WARC File Format 1.1",
            "conformsTo": _SPECIFICATION,
            "isPartOf": crawl.name,
            "robots": "obey" if crawl.settings.politeness.robots else "ignore",
            "http-header-user-agent": crawl.settings.fetch.user_agent,
        }
        record = self._writer.create_warcinfo_record(filename, info)
        self._info_id = record.rec_headers.get_header("WARC-Record-ID")
        self._writer.write_record(record)
        self.responses = 0

    def add(self, exchange: Exchange, body: bytes | None) -> None:
        """Writes the response and its request, or nothing if none came. `body` is None if it was not kept."""
        if exchange.status is None:
            return
        response_id = f"<urn:uuid:{uuid.uuid4()}>"
        truncated = {"WARC-Truncated": cause} if (cause := _truncation_cause(exchange, body)) else {}
        headers = _headers_for_stored_body(exchange, body or b"")
        response = _HttpHead(f"{exchange.status} {exchange.phrase}", headers, f"HTTP/{exchange.version}")
        self._write("response", exchange, response, body or b"", {"WARC-Record-ID": response_id, **truncated})
        target = exchange.url[len(origin_of(exchange.url)) :]
        request = _HttpHead(f"GET {target} HTTP/1.1", list(exchange.request_headers), is_http_request=False)
        self._write("request", exchange, request, b"", {"WARC-Concurrent-To": response_id})
        self.responses += 1

    def _write(self, kind: str, exchange: Exchange, head: _HttpHead, body: bytes, extra: dict[str, Any]) -> None:
        fields = {
            "WARC-Type": kind,
            "WARC-Date": datetime.fromtimestamp(exchange.began, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "WARC-Warcinfo-ID": self._info_id,
            **({"WARC-IP-Address": exchange.address} if exchange.address else {}),
            **extra,
        }
        record = self._writer.create_warc_record(
            exchange.url, kind, io.BytesIO(body), len(body), warc_headers_dict=fields, http_headers=head
        )
        self._writer.write_record(record)


def _truncation_cause(exchange: Exchange, body: bytes | None) -> str | None:
    """Returns the value of WARC-Truncated, if any: WARC 1.1, section 5.13."""
    if exchange.fault:
        return {"timeout": "time", "incomplete_body": "disconnect"}.get(exchange.fault, "unspecified")
    if exchange.truncated:
        return "length"
    dropped = body is None and exchange.values("content-length") != ["0"]
    return "unspecified" if exchange.unread or dropped else None


def _headers_for_stored_body(exchange: Exchange, body: bytes) -> Headers:
    """Returns headers that are true of the body, which has its content coding, no transfer coding, and may be cut."""
    if exchange.status in (204, 304):  # Their headers describe a body that is not sent.
        return list(exchange.headers)
    length = str(len(body))
    untrue = {"transfer-encoding"} if exchange.values("transfer-encoding") else set()
    if any(value != length for value in exchange.values("content-length")) or untrue:
        untrue.add("content-length")
    kept = [(_RENAMED_PREFIX + name if name.lower() in untrue else name, value) for name, value in exchange.headers]
    return [*kept, ("Content-Length", length)] if untrue else kept
