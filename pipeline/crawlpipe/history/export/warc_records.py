"""Writes exchanges as WARC 1.1 records."""

import io
from contextlib import AbstractContextManager, ExitStack
from datetime import UTC, datetime
from http import HTTPStatus
from types import TracebackType
from typing import IO, BinaryIO

from warcio.statusandheaders import StatusAndHeaders
from warcio.warcwriter import WARCWriter

from crawlpipe.history.export.warc_bodies import stored_body
from crawlpipe.history.export.warc_revisits import REVISITS_SCHEMA, Original, RevisitIndex
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.posts import Post
from crawlpipe.model.urls import origin_of
from crawlpipe.version import VERSION

_SPECIFICATION = "https://iipc.github.io/warc-specifications/specifications/warc-format/warc-1.1/"
_NOT_MODIFIED_PROFILE = "http://netpreserve.org/warc/1.1/revisit/server-not-modified"


class _HttpHead(StatusAndHeaders):  # type: ignore[misc]
    """An HTTP head that keeps its bytes as received, where warcio would escape all that is not ASCII."""

    def compute_headers_buffer(self, header_filter: object = None) -> None:
        first = f"{self.protocol} {self.statusline}" if self.protocol else self.statusline
        lines = [first, *(f"{name}: {value}" for name, value in self.headers), "", ""]
        self.headers_buff = "\r\n".join(lines).encode("latin-1", "replace")


class WarcWriter(AbstractContextManager["WarcWriter"]):
    """Writes one file, which starts with a `warcinfo` record. It is compressed if its name ends in .gz.

    The file is complete when the `with` block ends.
    """

    def __init__(self, file: BinaryIO, filename: str, crawl: Crawl) -> None:
        self._writer = WARCWriter(file, gzip=filename.lower().endswith(".gz"), warc_version="1.1")
        self._writer.NO_PAYLOAD_DIGEST_TYPES += ("metadata",)  # It has no payload: WARC 1.1, section 5.9.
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
        self.responses, self._max_bytes = 0, crawl.settings.fetch.max_bytes
        self._resources = ExitStack()
        self._revisits = RevisitIndex(self._resources.enter_context(temp_database(REVISITS_SCHEMA)))

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        """Writes each 304 that had no original when it was added. One may have come since, from another partition."""
        if error:
            self._resources.__exit__(kind, error, traceback)
            return
        with self._resources:
            for exchange in self._revisits.deferred():
                self._add_revisit(exchange, self._revisits.original_of(exchange, until=exchange.began))

    def add(self, exchange: Exchange, body: bytes | None, post: Post | None = None) -> None:
        """Writes the response and its request, or nothing if none came. `body` is None if it was not kept."""
        if exchange.status is None:
            return
        if exchange.status != HTTPStatus.NOT_MODIFIED or post:
            self._add_response(exchange, body, post)
        elif original := self._revisits.original_of(exchange):
            self._add_revisit(exchange, original)
        else:
            self._revisits.defer(exchange)
        self.responses += 1

    def _add_response(self, exchange: Exchange, body: bytes | None, post: Post | None) -> None:
        with stored_body(exchange, body, self._max_bytes) as stored:
            head = _HttpHead(f"{exchange.status} {exchange.phrase}", stored.headers, f"HTTP/{exchange.version}")
            truncated = {"WARC-Truncated": stored.truncated} if stored.truncated else {}
            fields = self._write("response", exchange, truncated, head, stored.file, stored.size)
        if not (stored.truncated or post):
            # Given the digest of an empty payload, pywb looks for no original, and so finds no status or headers.
            digest = fields["WARC-Payload-Digest"] if stored.size else None
            self._revisits.add_original(exchange, Original(fields["WARC-Record-ID"], fields["WARC-Date"], digest))
        self._add_request(exchange, fields["WARC-Record-ID"], post)

    def _add_revisit(self, exchange: Exchange, original: Original | None) -> None:
        """Writes a 304 (WARC 1.1, section 6.7.3). Its head goes in a metadata record, or pywb would replay the 304."""
        revisit_id = self._write("revisit", exchange, _revisit_fields(exchange, original))["WARC-Record-ID"]
        self._add_request(exchange, revisit_id)
        lines = [f"http-status: HTTP/{exchange.version} {exchange.status} {exchange.phrase}"]
        lines += [f"http-header: {name}: {value}" for name, value in exchange.headers]
        block = "".join(f"{line}\r\n" for line in lines).encode()
        self._write("metadata", exchange, {"WARC-Concurrent-To": revisit_id}, None, io.BytesIO(block), len(block))

    def _add_request(self, exchange: Exchange, response_id: str, post: Post | None = None) -> None:
        target = exchange.url[len(origin_of(exchange.url)) :]
        method, content = ("POST", post.body.encode()) if post else ("GET", b"")
        head = _HttpHead(f"{method} {target} HTTP/1.1", list(exchange.request_headers), is_http_request=False)
        self._write("request", exchange, {"WARC-Concurrent-To": response_id}, head, io.BytesIO(content), len(content))

    def _write(
        self,
        kind: str,
        exchange: Exchange,
        extra: dict[str, str],
        head: _HttpHead | None = None,
        body: IO[bytes] | None = None,
        size: int = 0,
    ) -> StatusAndHeaders:
        """Writes one record, and returns its WARC fields."""
        fields = {
            "WARC-Type": kind,
            "WARC-Date": datetime.fromtimestamp(exchange.began, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
            "WARC-Warcinfo-ID": self._info_id,
            **({"WARC-IP-Address": exchange.address} if exchange.address else {}),
            **extra,
        }
        record = self._writer.create_warc_record(
            exchange.url, kind, body, size, warc_headers_dict=fields, http_headers=head
        )
        self._writer.write_record(record)
        return record.rec_headers


def _revisit_fields(exchange: Exchange, original: Original | None) -> dict[str, str]:
    """Returns a revisit's own fields. Without an original it names no URI, or pywb would pick any version of that."""
    if original is None:
        return {"WARC-Profile": _NOT_MODIFIED_PROFILE}
    return {
        "WARC-Profile": _NOT_MODIFIED_PROFILE,
        "WARC-Refers-To": original.record_id,
        "WARC-Refers-To-Target-URI": exchange.url,
        "WARC-Refers-To-Date": original.date,
        **({"WARC-Payload-Digest": original.digest} if original.digest else {}),
    }
