"""The admit agent: checks each seed, and writes its order on its host's partition."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import NamedTuple, Protocol

from crawlpipe.model.crawls import Crawl, SeedsTopic
from crawlpipe.model.format_version import why_too_new
from crawlpipe.model.messages import CrawlLookup, Message, PartitionOffset, Producer, Record, rejection_message
from crawlpipe.model.orders import Lineage, Order, Repeat, Role, derive_id
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.posts import post_of
from crawlpipe.model.seeds import Seed, parse_seed, seed_crawl
from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.model.urls import host_of, normalize

INCARNATION_HEADER = "crawlpipe-incarnation"  # On the seeds that commands send: the one that they are meant for.

_FIRST_TOPIC = SeedsTopic()

log = logging.getLogger(__name__)


class SeedLookup(CrawlLookup, Protocol):
    async def seeds_topic(self) -> SeedsTopic:
        """Identifies the `seeds` topic as it is now."""


class ReadSeed(NamedTuple):
    record: Record
    seed: Seed

    @property
    def crawl(self) -> str:
        return seed_crawl(self.seed)


# Stores the new crawls of seeds that name a template. Returns, by its place, why a seed's crawl is still new.
BeginCrawls = Callable[[Sequence[ReadSeed], SeedsTopic], Awaitable[Mapping[PartitionOffset, str]]]


async def admit_seeds(records: Sequence[Record], producer: Producer, crawls: SeedLookup, begin: BeginCrawls) -> None:
    revision = await crawls.refresh()  # Settings are written before their seeds, so these are now known.
    topic, (seeds, messages) = await crawls.seeds_topic(), _read_seeds(records)
    refused: Mapping[PartitionOffset, str] = {}
    if with_templates := [each for each in seeds if each.seed.template]:
        refused = await begin(with_templates, topic)
        revision = await crawls.refresh()  # No agent handles an order before it has read this far.
    for each in seeds:
        if not is_forgotten_seed(each.record, crawl := await crawls.get(each.crawl), topic):
            messages.append(_admit(each, crawl, revision, topic, refused.get(each.record.place)))
    if skipped := len(records) - len(messages):
        log.info("Skipped seeds that were sent before their crawl was forgotten: %d.", skipped)
    await producer.publish(messages)


def _read_seeds(records: Sequence[Record]) -> tuple[list[ReadSeed], list[Message]]:
    """Returns the seeds, and the rejections of the records that hold none."""
    seeds, rejections = [], []
    for record in records:
        try:
            if why := why_too_new(record.headers):
                raise ValueError(why)
            seeds.append(ReadSeed(record, parse_seed(record.value or b"")))
        except ValueError as error:
            rejections.append(rejection_message(record, error))
    return seeds, rejections


def _admit(read: ReadSeed, crawl: Crawl, revision: int, topic: SeedsTopic, refusal: str | None) -> Message:
    if refusal:
        return rejection_message(read.record, refusal)
    return orders_message(seed_order(read.seed, read.record.place, crawl, revision, topic))


def is_forgotten_seed(record: Record, crawl: Crawl, topic: SeedsTopic) -> bool:
    """Whether a record of `seeds` was sent for an earlier incarnation of the crawl."""
    named = record.header(INCARNATION_HEADER) or b""
    if named.isdigit() and len(named) < 10 and int(named) <= crawl.incarnation:
        return int(named) < crawl.incarnation
    return crawl.forgotten_seeds is not None and crawl.forgotten_seeds.covers(topic, record.place, record.time)


def seed_position(place: PartitionOffset, topic: SeedsTopic) -> tuple[int | str, ...]:
    """Returns what identifies a seed that has no id. The first topic's id is left out, as stored ids need."""
    return (*place, topic.id) if topic.recreated else (*place,)


def seed_order(
    seed: Seed, place: PartitionOffset, crawl: Crawl, revision: int, topic: SeedsTopic = _FIRST_TOPIC
) -> Order:
    """Returns the seed's order. An unusable URL gets one too, with no host, since every seed ends in a result."""
    usable = normalize(seed.url, routes=crawl.settings.render.enabled)
    if usable is not None and len(usable) > MAX_URL_LENGTH:
        usable = None
    url = usable or seed.url[: MAX_URL_LENGTH + 1]
    post = post_of(seed.form, seed.json)
    request = (url, post.digest) if post else (url,)
    identity = ("at", *seed_position(place, topic)) if seed.id is None else ("id", seed.id, *request)
    id = derive_id(crawl.id, "seed", *identity)
    priority = 1.0 if seed.priority is None else seed.priority
    refetch = seed.refetch or seed.every is not None
    return Order(
        id,
        crawl.name,
        url,
        host_of(usable) if usable else "",
        Lineage(url, seed.id, seed.meta, priority, seed.max_depth, seed.scope),
        crawl.incarnation,
        revision,
        role=Role.SEED,
        priority=priority,
        answers_seed=True,
        refetch=refetch,
        conditional=refetch,
        repeat=None if seed.every is None else Repeat(seed.every, id, post=post),
        post=post,
    )
