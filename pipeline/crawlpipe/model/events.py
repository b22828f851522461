"""The formats of `events` and `rejected`. The descriptions here are the manual's."""

from collections.abc import Mapping
from typing import Annotated, NotRequired, TypedDict

from crawlpipe.model.settings import about

CountsByGroup = dict[str, dict[str, int]]

EVENTS: Mapping[str, str] = {
    "started": "The crawl has its first order, or a new one after it had finished.",
    "finished": "No order is open, and none is on its way.",
    "paused": "It makes no more requests, and keeps its queue.",
    "resumed": "It runs again.",
    "cancelled": "Its open orders end as `cancelled`.",
    "forgotten": "Its settings, seen URLs and totals no longer count.",
}


class EventFields(TypedDict):
    """A change in a crawl's life."""

    event: Annotated[str, about("What happened. An open set: skip those that you do not know.")]
    crawl: Annotated[str, about("The crawl's name.")]
    at: Annotated[str, about("When: RFC 3339, in UTC.")]


class FinishedFields(TypedDict):
    """What `finished` adds."""

    pages: Annotated[int, about("Pages that have ended.")]
    totals: Annotated[CountsByGroup, about("Those pages, by final group and reason.")]
    retries: Annotated[CountsByGroup, about("Tries that ended in a retry, by group and reason.")]
    dropped: Annotated[dict[str, int], about("Links that became no order, by cause.")]
    refreshes: Annotated[NotRequired[int], about("The passes after the first. The counts are the latest pass's.")]
    documents: Annotated[
        NotRequired[dict[str, int] | None], about("Those `added`, `changed`, `removed`, `unchanged` and `withheld`.")
    ]
    offsets: Annotated[
        dict[str, list[int]], about("By full topic name, each partition's end offset: of `seeds` and the six groups.")
    ]


class RejectedSource(TypedDict):
    topic: str
    partition: int
    offset: int


class RejectionFields(TypedDict):
    """A message that could not be read."""

    source: Annotated[RejectedSource, about("Its `topic` (without the prefix), `partition` and `offset`.")]
    why: Annotated[str, about("What is wrong with it.")]
    value: Annotated[str, about("Its first 10,000 bytes, as text.")]
