"""The admit agent: checks each seed, and writes its order on its host's partition."""

from collections.abc import Sequence

from crawlpipe.model.crawls import Crawl
from crawlpipe.model.format_version import why_too_new
from crawlpipe.model.messages import CrawlLookup, Message, PartitionOffset, Producer, Record, rejection_message
from crawlpipe.model.orders import Lineage, Order, Repeat, Role, derive_id
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.seeds import DEFAULT_CRAWL, Seed, parse_seed
from crawlpipe.model.traps import MAX_URL_LENGTH
from crawlpipe.model.urls import host_of, normalize


async def admit_seeds(records: Sequence[Record], producer: Producer, crawls: CrawlLookup) -> None:
    revision = await crawls.refresh()  # Settings are written before their seeds, so these are now known.
    await producer.publish([await _admit(record, crawls, revision) for record in records])


async def _admit(record: Record, crawls: CrawlLookup, revision: int) -> Message:
    if why := why_too_new(record.headers):
        return rejection_message(record, why)
    try:
        seed = parse_seed(record.value or b"")
    except ValueError as error:
        return rejection_message(record, error)
    crawl = await crawls.get(seed.crawl or DEFAULT_CRAWL)
    return orders_message(seed_order(seed, record.place, crawl, revision))


def seed_order(seed: Seed, place: PartitionOffset, crawl: Crawl, revision: int) -> Order:
    """Returns the seed's order. An unusable URL gets one too, with no host, since every seed ends in a result."""
    usable = normalize(seed.url)
    if usable is not None and len(usable) > MAX_URL_LENGTH:
        usable = None
    url = usable or seed.url[: MAX_URL_LENGTH + 1]
    id = derive_id(crawl.id, "seed", *(("at", *place) if seed.id is None else ("id", seed.id, url)))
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
        repeat=None if seed.every is None else Repeat(seed.every, id),
    )
