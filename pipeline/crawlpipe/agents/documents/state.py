"""One partition's documents. Every write to `documents` goes through here, so that the counts cannot drift."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from crawlpipe.agents.documents.records import STATE_TOPIC, CrawlRecord, Published, Text, crawl_key, published_key
from crawlpipe.agents.documents.store import DocumentStore
from crawlpipe.model.document_updates import PageUpdate, PassId
from crawlpipe.model.documents import CHANGE_HEADER, SAME_AS_HEADER, Change, DocumentFields, document_key
from crawlpipe.model.messages import VERSION_2_HEADER, Message, PartitionOffset
from crawlpipe.model.orders import derive_id
from crawlpipe.model.progress import DocumentCounts

MAX_ALIASES = 1000
NO_ALIASES = derive_id()

_encode = msgspec.json.Encoder().encode


class DocumentState:
    """A checkpoint writes `messages`, passes their places to `state_messages`, and writes those: all or nothing."""

    def __init__(self, store: DocumentStore, limit: int) -> None:
        self.store, self._limit = store, limit
        self.messages: list[Message] = []
        self._message_bytes = 0
        self._awaiting_offsets: dict[int, Published] = {}  # By their index in `messages`.
        self._crawls: dict[str, CrawlRecord] = {}  # Those read since the last checkpoint.

    @property
    def unsaved_bytes(self) -> int:
        return self._message_bytes + self.store.unsaved_bytes

    def send(self, message: Message) -> None:
        self.messages.append(message)
        self._message_bytes += len(message.key) + len(message.value or b"")

    def crawl(self, name: str) -> CrawlRecord:
        """Returns the crawl's record. The next checkpoint stores any change to it, and none after that."""
        if name not in self._crawls:
            self._crawls[name] = self.store.get(crawl_key(name), CrawlRecord) or CrawlRecord(DocumentCounts(name))
        return self._crawls[name]

    def enter_pass(self, name: str, pass_id: PassId) -> None:
        """Begins the counts anew, if the pass is later than any so far."""
        if pass_id > (crawl := self.crawl(name)).pass_id:
            crawl.counts = DocumentCounts(name, *pass_id, crawl.counts.total)
            crawl.revisited = crawl.has_live_page = False

    def url_for(self, text: Text) -> str | None:
        """Returns the URL that is to stand for the text, or None if no page has it."""
        return self.store.canonical_url(text) or next(iter(self.store.urls_with(text, 1)), None)

    def publish(self, text: Text, url: str | None) -> None:
        """Writes the text's document under that URL, unless the topic has it. Any other URL of it is then obsolete."""
        if url and (page := self.store.page(text.crawl, url)):
            aliases = [each for each in self.store.urls_with(text, MAX_ALIASES + 1) if each != url][:MAX_ALIASES]
            self._write(text, page, aliases)
        self.store.end_pending(text, url)

    def _write(self, text: Text, page: PageUpdate, aliases: list[str]) -> None:
        assert page.text is not None
        old, crawl, title = self.store.published(page.crawl, page.url), self.crawl(page.crawl), page.text.title
        if old and (old.digest, old.title) == (text.digest, title):
            if old.aliases_digest != derive_id(*aliases):
                self._send_document(page, "changed", aliases, (SAME_AS_HEADER, b"%d" % old.offset))
                self._put(replace(old, aliases_digest=derive_id(*aliases)))
            return
        is_new = old is None or old.was_added_in(crawl.pass_id)
        new = Published(page.crawl, page.url, text.host, text.digest, title, derive_id(*aliases), crawl.pass_id, is_new)
        self._count(old, -1)
        self._count(new, 1)
        self._put(new)
        self._awaiting_offsets[len(self.messages)] = new
        self._send_document(page, "changed" if old else "added", aliases)

    def remove(self, old: Published) -> None:
        crawl = self.crawl(old.crawl)
        crawl.counts.removed += not old.was_added_in(crawl.pass_id)
        self._count(old, -1)
        self.store.put(published_key(old.crawl, old.url), None)
        self.send(_message(old.crawl, old.url, "removed", None))

    def _count(self, document: Published | None, step: int) -> None:
        if document:
            crawl = self.crawl(document.crawl)
            crawl.counts.total += step
            if document.changed_in == crawl.pass_id:
                crawl.counts.added += step * document.is_new
                crawl.counts.changed += step * (not document.is_new)

    def _put(self, document: Published) -> None:
        self.store.put(published_key(document.crawl, document.url), document)

    def _send_document(self, page: PageUpdate, change: Change, aliases: list[str], *more: tuple[str, bytes]) -> None:
        """Leaves out aliases if there is no room for them. The rest is smaller than the update, which did fit."""
        while len(value := _encode(_fields(page, change, aliases))) > self._limit and aliases:
            aliases = aliases[: len(aliases) // 2]
        self.send(_message(page.crawl, page.url, change, value, *more))

    def state_messages(self, places: Sequence[PartitionOffset], partition: int) -> list[Message]:
        """Returns the rest of the checkpoint, given where `messages` were written."""
        for index, document in self._awaiting_offsets.items():
            self._put(replace(document, offset=places[index].offset))
        changed = {
            name: each for name, each in self._crawls.items() if each != self.store.get(crawl_key(name), CrawlRecord)
        }
        for name, crawl in changed.items():
            self.store.put(crawl_key(name), crawl)
        self.messages, self._message_bytes, self._awaiting_offsets, self._crawls = [], 0, {}, {}
        records = self.store.drain_changes().items()
        return [
            *(_counts_message(crawl.counts) for crawl in changed.values()),
            *(Message(STATE_TOPIC, key, value, partition, [VERSION_2_HEADER]) for key, value in records),
        ]


def _fields(page: PageUpdate, change: Change, aliases: list[str]) -> DocumentFields:
    assert page.text is not None
    return {
        "crawl": page.crawl,
        "url": page.url,
        "change": change,
        "title": page.text.title,
        "main_text": page.text.main_text,
        "text_digest": page.text.text_digest,
        "metadata": page.text.metadata,
        "content_type": page.text.content_type,
        "aliases": aliases,
        "meta": page.lineage.meta,
        "fetched_at": page.text.fetched_at,
    }


def _message(crawl: str, url: str, change: Change, value: bytes | None, *more: tuple[str, bytes]) -> Message:
    key = document_key(crawl, url)
    return Message("documents", key, value, key, [("crawl", crawl.encode()), (CHANGE_HEADER, change.encode()), *more])


def _counts_message(counts: DocumentCounts) -> Message:
    value = _encode(counts) if counts.total or counts.answered else None
    return Message("progress", f"0 documents {counts.crawl}", value, 0, [VERSION_2_HEADER])
