"""The `seeds` and `links` views: rows that join a seed or a link to its final URL."""

import sqlite3
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec

from crawlpipe.history.export.final_urls import FinalUrl, FinalUrlIndex
from crawlpipe.history.log.decode import seed_and_order
from crawlpipe.history.log.filters import ResultFilter
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.log.temp_database import temp_database
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Record
from crawlpipe.model.orders import Order, Role
from crawlpipe.model.result_fields import LinkFields
from crawlpipe.model.urls import host_of

ExportRow = dict[str, Any]

_RESULT_FIELDS = ("group", "reason", "detail", "location", "content_type", "title", "fetched_at")
_FINAL_FIELDS = ("final_url", "status", "hops", *_RESULT_FIELDS)
SEED_FIELDS = ("seed_id", "seed", *_FINAL_FIELDS, "meta")
LINK_FIELDS = ("page", "url", "kind", "text", "rel", *_FINAL_FIELDS)
SEEDS_SCHEMA = """
CREATE TABLE sent (seed BLOB PRIMARY KEY, at REAL, offset INTEGER) WITHOUT ROWID;
CREATE TABLE rows (seed BLOB, value BLOB);
CREATE INDEX by_seed ON rows (seed);
"""
MAX_META_COLUMNS = 500

_encode = msgspec.json.encode
_decode_row = msgspec.json.Decoder(ExportRow).decode
_decode_links = msgspec.json.Decoder(list[LinkFields] | None).decode


class _SeedKey(NamedTuple):
    """What tells seeds apart. A POST's digest is lost in a redirect that turns it into a GET."""

    id: str | int | None
    url: str
    digest: str | None


def _seed_key(order: Order) -> _SeedKey:
    return _SeedKey(order.lineage.seed_id, order.lineage.seed, order.request_digest)


class SeedRows:
    """One row for each matching seed, in the order in which they were sent. An open one has no final URL."""

    def __init__(self, database: sqlite3.Connection, wanted: ResultFilter) -> None:
        self._database, self._wanted = database, wanted
        self.meta_keys: dict[str, None] = {}

    def __iter__(self) -> Iterator[ExportRow]:
        query = "SELECT value FROM rows LEFT JOIN sent USING (seed) ORDER BY at, offset"
        return (_decode_row(value) for (value,) in self._database.execute(query))

    async def load(self, reader: LogReader, crawl: Crawl, final_urls: FinalUrlIndex) -> None:
        await reader.for_each(await reader.retained("seeds"), lambda record: self._add_position(record, crawl))
        for answer in (result for result in final_urls.results() if result.answers_seed):
            self._add_row(
                _SeedKey(answer.seed_id, answer.seed, answer.request_digest), answer.meta, final_urls.for_seed(answer)
            )
        for _, entry in final_urls.entries:
            # While a redirect series crosses partitions, two of its orders can be seen as open.
            is_open = final_urls.entries.current_verdict(entry) is None
            if entry.order.answers_seed and is_open and not self._has_row(_seed_key(entry.order)):
                self._add_row(_seed_key(entry.order), entry.order.lineage.meta, None)

    def _add_position(self, record: Record, crawl: Crawl) -> None:
        if found := seed_and_order(record, crawl):
            key, position = _seed_key(found[1]), (record.time, record.place.offset)
            self._database.execute("INSERT OR REPLACE INTO sent VALUES (?, ?, ?)", (_encode(key), *position))
            if key.digest:
                as_get = _encode(key._replace(digest=None))
                self._database.execute("INSERT OR IGNORE INTO sent VALUES (?, ?, ?)", (as_get, *position))

    def _has_row(self, seed: _SeedKey) -> bool:
        return self._database.execute("SELECT 1 FROM rows WHERE seed = ?", (_encode(seed),)).fetchone() is not None

    def _add_row(self, seed: _SeedKey, meta: Any, final: FinalUrl | None) -> None:
        if not _matches(self._wanted, seed.url, final):
            return
        row = {"seed_id": seed.id, "seed": seed.url, **_final_fields(final), "meta": meta}
        self._database.execute("INSERT INTO rows VALUES (?, ?)", (_encode(seed), _encode(row)))
        if isinstance(meta, dict) and len(self.meta_keys) <= MAX_META_COLUMNS:
            self.meta_keys |= dict.fromkeys(meta)


def link_rows(final_urls: FinalUrlIndex, wanted: ResultFilter) -> Iterator[ExportRow]:
    """Yields a row for each link of each page's latest visit. The filter applies to the link's final URL."""
    with temp_database("CREATE TABLE targets (url TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID") as cache:
        for entry in final_urls.entries.latest_visits():
            # An outlink is fetched only to see that it is there.
            page = None if entry.order.role is Role.OUTLINK else final_urls.result(entry.order.id)
            if page is None or not (page.group is Group.SUCCESSFUL or page.reason == "sitemap_read"):
                continue
            for link in _decode_links(final_urls.links_json(page.id)) or ():
                if target := _target_fields(link["url"], cache, final_urls, wanted):
                    own = {"url": link["url"], "kind": link["kind"], "text": link.get("text"), "rel": link.get("rel")}
                    yield {"page": page.url, **own, **target}


def _target_fields(url: str, cache: sqlite3.Connection, final_urls: FinalUrlIndex, wanted: ResultFilter) -> ExportRow:
    """Returns the final URL's fields, or none if it does not match. Most URLs have many links, hence the cache."""
    if cached := cache.execute("SELECT value FROM targets WHERE url = ?", (url,)).fetchone():
        return _decode_row(cached[0])
    fields = _final_fields(final) if _matches(wanted, url, final := final_urls.for_url(url)) else {}
    cache.execute("INSERT INTO targets VALUES (?, ?)", (url, _encode(fields)))
    return fields


def _matches(wanted: ResultFilter, url: str, final: FinalUrl | None) -> bool:
    """Whether the final URL's group and reason match, with the host of either URL."""
    group, reason, last = (final.result.group, final.result.reason, final.result.url) if final else (None, None, url)
    return any(wanted.matches(group, reason, host_of(each)) for each in {url, last})


def _final_fields(final: FinalUrl | None) -> ExportRow:
    if final is None:
        return dict.fromkeys(_FINAL_FIELDS)
    copied = {name: getattr(final.result, name) for name in _RESULT_FIELDS}
    return {"final_url": final.result.url, "status": final.result.status, "hops": final.hops, **copied}
