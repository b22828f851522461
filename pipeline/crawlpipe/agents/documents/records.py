"""The format of the compacted topic `document-state`."""

from typing import NamedTuple

import msgspec
from msgspec import Struct

from crawlpipe.model.document_updates import PageUpdate, PassId
from crawlpipe.model.progress import DocumentCounts

STATE_TOPIC = "document-state"
POSITION_KEY = " position"  # No crawl can have this name.


class Text(NamedTuple):
    """Names the pages of one host that have one text, and so are one document."""

    crawl: str
    host: str
    digest: str


class Published(Struct, frozen=True, omit_defaults=True, tag="document"):
    """What `documents` holds for one key, without the text."""

    crawl: str
    url: str
    host: str
    digest: str
    title: str | None
    aliases_digest: str
    changed_in: PassId  # The pass in which its title or text last changed,
    is_new: bool  # whether that pass added it,
    offset: int = -1  # and the offset of that record.

    @property
    def text(self) -> Text:
        return Text(self.crawl, self.host, self.digest)

    def was_added_in(self, pass_id: PassId) -> bool:
        return self.is_new and self.changed_in == pass_id


class CrawlRecord(Struct, omit_defaults=True, tag="crawl"):
    counts: DocumentCounts
    trusted_total: int = 0  # Its documents after the last pass that withheld no removal.
    revisited: bool = False  # Its present pass has been sent orders for the pages that it missed.
    has_live_page: bool = False  # That pass has found a page with text, be it by a 304.

    @property
    def pass_id(self) -> PassId:
        return self.counts.incarnation, self.counts.pass_number


class Position(Struct, frozen=True, tag="position"):
    """How far a partition of `document-updates` has been applied."""

    offset: int = 0
    topic_id: str = ""


# A page's record is the last update that changed it.
StateRecord = PageUpdate | Published | CrawlRecord | Position
decode_state = msgspec.json.Decoder(StateRecord).decode


def page_key(crawl: str, url: str) -> str:
    return f"{crawl} page {url}"


def published_key(crawl: str, url: str) -> str:
    return f"{crawl} document {url}"


def crawl_key(crawl: str) -> str:
    return f"{crawl} crawl"
