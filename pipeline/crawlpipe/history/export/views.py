"""The `seeds` and `links` views: rows that join a seed or a link to where it ended."""

import sqlite3
from collections.abc import Iterator
from typing import Any

import msgspec

from crawlpipe.frontier.records import Entry
from crawlpipe.history.export.final_urls import End, Endings
from crawlpipe.history.log.filters import Filter
from crawlpipe.history.log.reader import LogReader, scratch
from crawlpipe.history.log.retention import seed_for
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Record
from crawlpipe.model.orders import Role
from crawlpipe.model.result_fields import LinkFields
from crawlpipe.model.urls import host_of

Row = dict[str, Any]

_END_FIELDS = ("final_url", "status", "hops", "group", "reason", "detail", "location", "content_type", "title")
SEED_FIELDS = ("seed_id", "seed", *_END_FIELDS, "fetched_at", "meta")
LINK_FIELDS = ("page", "url", "kind", "text", "rel", *_END_FIELDS, "fetched_at")
SEEDS_SCHEMA = """
CREATE TABLE sent (seed BLOB PRIMARY KEY, at REAL, offset INTEGER) WITHOUT ROWID;
CREATE TABLE rows (seed BLOB, value BLOB);
CREATE INDEX by_seed ON rows (seed);
"""
MAX_META_COLUMNS = 500

_encode = msgspec.json.encode
_read_row = msgspec.json.Decoder(Row).decode
_read_links = msgspec.json.Decoder(list[LinkFields] | None).decode


class SeedRows:
    """One row for each seed, in the order in which they were sent. One that is still open has no ending."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.meta_keys: dict[str, None] = {}

    def __iter__(self) -> Iterator[Row]:
        query = "SELECT value FROM rows LEFT JOIN sent USING (seed) ORDER BY at, offset"
        return (_read_row(value) for (value,) in self._database.execute(query))

    async def load(self, reading: LogReader, crawl: Crawl, endings: Endings, wanted: Filter) -> None:
        await reading.each(await reading.whole("seeds"), lambda record: self._note_place(record, crawl))
        for answer in (brief for brief in endings if brief.answers_seed):
            self._add(answer.seed_id, answer.seed, answer.meta, endings.of_answer(answer), wanted)
        for _, entry in endings.entries:
            if entry.order.answers_seed and entry.final_verdict is None and not self._has_row(entry):
                lineage = entry.order.lineage
                self._add(lineage.seed_id, lineage.seed, lineage.meta, None, wanted)

    def _note_place(self, record: Record, crawl: Crawl) -> None:
        if found := seed_for(record, crawl):
            row = (_encode((found[0].id, found[1].url)), record.time, record.place.offset)
            self._database.execute("INSERT OR REPLACE INTO sent VALUES (?, ?, ?)", row)

    def _has_row(self, entry: Entry) -> bool:
        """While a series crosses partitions, two of its orders can be seen as open."""
        seed = _encode((entry.order.lineage.seed_id, entry.order.lineage.seed))
        return self._database.execute("SELECT 1 FROM rows WHERE seed = ?", (seed,)).fetchone() is not None

    def _add(self, id: str | int | None, seed: str, meta: Any, end: End | None, wanted: Filter) -> None:
        if not _is_wanted(seed, end, wanted):
            return
        row = {"seed_id": id, "seed": seed, **_end_fields(end), "meta": meta}
        self._database.execute("INSERT INTO rows VALUES (?, ?)", (_encode((id, seed)), _encode(row)))
        if isinstance(meta, dict) and len(self.meta_keys) <= MAX_META_COLUMNS:
            self.meta_keys |= dict.fromkeys(meta)


def link_rows(endings: Endings, wanted: Filter) -> Iterator[Row]:
    """Each link of each page's latest visit. The filter looks at where the link ended."""
    with scratch("CREATE TABLE targets (url TEXT PRIMARY KEY, value BLOB) WITHOUT ROWID") as targets:
        for entry in filter(_has_own_links, endings.entries.all_latest()):
            page = endings.brief(entry.order.id)
            if page is None or not (page.group is Group.SUCCESSFUL or page.reason == "sitemap_read"):
                continue
            for link in _read_links(endings.links(page.id)) or ():
                if ending := _target(link["url"], targets, endings, wanted):
                    named = {"url": link["url"], "kind": link["kind"], "text": link.get("text"), "rel": link.get("rel")}
                    yield {"page": page.url, **named, **ending}


def _target(url: str, targets: sqlite3.Connection, endings: Endings, wanted: Filter) -> Row:
    """Empty if it is not wanted. Most URLs have many links, so each is worked out once."""
    if known := targets.execute("SELECT value FROM targets WHERE url = ?", (url,)).fetchone():
        return _read_row(known[0])
    ending = _end_fields(end) if _is_wanted(url, end := endings.of_url(url), wanted) else {}
    targets.execute("INSERT INTO targets VALUES (?, ?)", (url, _encode(ending)))
    return ending


def _has_own_links(entry: Entry) -> bool:
    """An outlink is fetched only to see that it is there."""
    return entry.order.role is not Role.OUTLINK


def _is_wanted(url: str, end: End | None, wanted: Filter) -> bool:
    """The host may be that of the URL or of its end."""
    group, reason, last = (end.brief.group, end.brief.reason, end.brief.url) if end else (None, None, url)
    return any(wanted.takes(group, reason, host_of(each)) for each in {url, last})


def _end_fields(end: End | None) -> Row:
    if end is None:
        return dict.fromkeys((*_END_FIELDS, "fetched_at"))
    own = {"final_url": end.brief.url, "hops": end.hops}
    return {name: own[name] if name in own else getattr(end.brief, name) for name in (*_END_FIELDS, "fetched_at")}
