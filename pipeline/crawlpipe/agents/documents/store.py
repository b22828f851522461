"""One partition of `document-state` on disk: a cache, indexed to find the pages that share a text.

Writes stay in one open SQLite transaction, which is committed only after Kafka has accepted them.
"""

import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from crawlpipe.agents.documents.records import Published, StateRecord, Text, decode_state, page_key, published_key
from crawlpipe.model.document_updates import PageUpdate, PassId

# Only `records` is in Kafka. A text is `pending` from when its pages change until `documents` agrees with them, and a
# published URL is `obsolete` if it then no longer stands for its text. Loading a record makes its text pending again.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
PRAGMA cache_size = -1000; PRAGMA journal_size_limit = 67108864;
CREATE TABLE IF NOT EXISTS records (key TEXT PRIMARY KEY, value BLOB);
CREATE TABLE IF NOT EXISTS pages (crawl, url, host, digest, canonical, incarnation, pass, PRIMARY KEY (crawl, url));
CREATE INDEX IF NOT EXISTS pages_by_text ON pages (crawl, host, digest, length(url), url);
CREATE INDEX IF NOT EXISTS pages_by_age ON pages (crawl, digest IS NULL, incarnation, pass, url);
CREATE TABLE IF NOT EXISTS published (crawl, url, host, digest, obsolete, PRIMARY KEY (crawl, url));
CREATE INDEX IF NOT EXISTS published_by_text ON published (crawl, host, digest);
CREATE INDEX IF NOT EXISTS obsolete ON published (crawl, url) WHERE obsolete;
CREATE TABLE IF NOT EXISTS pending (crawl, host, digest, since, PRIMARY KEY (crawl, host, digest)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS waiting ON pending (since) WHERE since IS NOT NULL;
"""
_TEXT = "crawl = ?1 AND host = ?2 AND digest = ?3"
_SHORTEST = f"SELECT url FROM pages WHERE {_TEXT} {{}} ORDER BY length(url), url LIMIT ?4"
_ADD_PENDING = (
    "INSERT INTO pending VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET since = coalesce(since, excluded.since)"
)
_MARK_KEY = " mark"

_T = TypeVar("_T", bound=StateRecord)
_encode = msgspec.json.Encoder().encode


class Mark(NamedTuple):
    """How far the store holds the topic, and when that was so."""

    topic_id: str = ""
    offset: int = 0
    at: float = 0.0


class DocumentStore:
    def __init__(self, path: Path | None = None) -> None:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True)  # It may have been deleted under the worker.
        self._db = sqlite3.connect(path or ":memory:")
        self._run = self._db.execute
        self._changes: dict[str, bytes | None] = {}
        self.unsaved_bytes = 0
        try:
            self._db.executescript(_SCHEMA)
        except sqlite3.DatabaseError:
            self._db.close()
            raise

    # Records

    def get(self, key: str, kind: type[_T]) -> _T | None:
        row = self._run("SELECT value FROM records WHERE key = ?", (key,)).fetchone()
        return msgspec.json.decode(row[0], type=kind) if row else None

    def page(self, crawl: str, url: str) -> PageUpdate | None:
        return self.get(page_key(crawl, url), PageUpdate)

    def published(self, crawl: str, url: str) -> Published | None:
        return self.get(published_key(crawl, url), Published)

    def put(self, key: str, record: StateRecord | None, now: float = 0.0) -> None:
        value = self._changes[key] = _encode(record) if record else None
        self.unsaved_bytes += len(key) + len(value or b"")
        self._write(key, value, record, now)

    def load(self, key: str, value: bytes | None, now: float) -> None:
        """Applies a record that was read from the topic. Raises ValueError if it is not in that format."""
        record = decode_state(value) if value else None
        self._write(key, value, record, now)
        if isinstance(record, Published):
            self._run(_ADD_PENDING, (*record.text, now))

    def _write(self, key: str, value: bytes | None, record: StateRecord | None, now: float) -> None:
        self._run("DELETE FROM records WHERE key = ?", (key,))
        if value:
            self._run("INSERT INTO records VALUES (?, ?)", (key, value))
        match key.split(" ", 2):
            case [crawl, "page", url]:
                self._index_page(crawl, url, record if isinstance(record, PageUpdate) else None, now)
            case [crawl, "document", url] if isinstance(record, Published):
                self._run("REPLACE INTO published VALUES (?, ?, ?, ?, 0)", (crawl, url, record.host, record.digest))
            case [crawl, "document", url]:
                self._run("DELETE FROM published WHERE crawl = ? AND url = ?", (crawl, url))

    def _index_page(self, crawl: str, url: str, page: PageUpdate | None, now: float) -> None:
        """Makes both its old text and its new one pending."""
        texts = self._run("SELECT host, digest FROM pages WHERE crawl = ? AND url = ?", (crawl, url)).fetchall()
        self._run("DELETE FROM pages WHERE crawl = ? AND url = ?", (crawl, url))
        if page:
            digest, canonical = (page.text.text_digest, page.text.canonical) if page.text else (None, None)
            row = crawl, url, page.host, digest, canonical, *page.pass_id
            self._run("INSERT INTO pages VALUES (?, ?, ?, ?, ?, ?, ?)", row)
            texts.append((page.host, digest))
        self._db.executemany(_ADD_PENDING, [(crawl, host, digest, now) for host, digest in texts if digest])

    # Texts

    def urls_with(self, text: Text, count: int) -> list[str]:
        """Returns the URLs of the pages that have the text, shortest first."""
        return self._column(_SHORTEST.format(""), *text, count)

    def canonical_url(self, text: Text) -> str | None:
        """Returns the shortest of those URLs that one of the pages names as canonical."""
        named = f"AND url IN (SELECT canonical FROM pages WHERE {_TEXT})"
        return next(iter(self._column(_SHORTEST.format(named), *text, 1)), None)

    def is_published(self, text: Text) -> bool:
        return bool(self._column(f"SELECT 1 FROM published WHERE {_TEXT} LIMIT 1", *text))

    def count_published(self, crawl: str, host: str) -> int:
        return int(self._column("SELECT count(*) FROM published WHERE crawl = ? AND host = ?", crawl, host)[0])

    def next_pending(self, crawl: str) -> Text | None:
        row = self._run("SELECT crawl, host, digest FROM pending WHERE crawl = ? LIMIT 1", (crawl,)).fetchone()
        return Text(*row) if row else None

    def take_pending_since(self, time: float) -> Text | None:
        """Returns a text that has been pending since then. It stays so, but is not returned again until it changes."""
        row = self._run("SELECT crawl, host, digest FROM pending WHERE since <= ? LIMIT 1", (time,)).fetchone()
        if row:
            self._run(f"UPDATE pending SET since = NULL WHERE {_TEXT}", row)
        return Text(*row) if row else None

    def end_pending(self, text: Text, url: str | None) -> None:
        """Notes which URL now stands for the text, if any."""
        self._run(f"UPDATE published SET obsolete = url IS NOT ?4 WHERE {_TEXT}", (*text, url))
        self._run(f"DELETE FROM pending WHERE {_TEXT}", text)

    # A crawl's URLs. Each list is read in parts, so that the store may be changed and committed meanwhile.

    def obsolete_urls(self, crawl: str) -> Iterator[str]:
        return self._in_parts("published", "crawl = ? AND obsolete", crawl)

    def published_urls(self, crawl: str) -> Iterator[str]:
        return self._in_parts("published", "crawl = ?", crawl)

    def urls_from_before(self, crawl: str, pass_id: PassId, gone: bool) -> Iterator[str]:
        """Yields the pages that are gone, or those that are not, whose record is of an earlier pass."""
        where = "crawl = ? AND (digest IS NULL) = ?"
        query = f"SELECT DISTINCT incarnation, pass FROM pages WHERE {where} AND (incarnation, pass) < (?, ?)"
        for earlier in self._run(query, (crawl, gone, *pass_id)).fetchall():
            yield from self._in_parts("pages", f"{where} AND incarnation = ? AND pass = ?", crawl, gone, *earlier)

    def _in_parts(self, table: str, where: str, *parameters: object) -> Iterator[str]:
        query, after = f"SELECT url FROM {table} WHERE {where} AND url > ? ORDER BY url LIMIT 500", ""
        while urls := self._column(query, *parameters, after):
            yield from urls
            after = urls[-1]

    def _column(self, query: str, *parameters: object) -> list[Any]:
        return [value for (value,) in self._run(query, parameters)]

    # Checkpoints

    def drain_changes(self) -> dict[str, bytes | None]:
        changes, self._changes, self.unsaved_bytes = self._changes, {}, 0
        return changes

    def mark(self) -> Mark:
        values = self._column("SELECT value FROM records WHERE key = ?", _MARK_KEY)
        return msgspec.json.decode(values[0], type=Mark) if values else Mark()

    def commit(self, mark: Mark) -> None:
        self._run("REPLACE INTO records VALUES (?, ?)", (_MARK_KEY, _encode(mark)))
        self._db.commit()

    def close(self) -> None:
        """Closes the file, and drops what is not committed."""
        self._db.close()
