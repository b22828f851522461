"""Finds the forgotten crawls of which no topic holds anything, so that their last record, in `crawls`, can go too."""

import math

from crawlpipe.agents.documents.records import STATE_TOPIC
from crawlpipe.history.log.decode import crawl_of
from crawlpipe.history.log.pass_starts import MAX_CLOCK_SKEW_SECONDS
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.prune import PrunePlan
from crawlpipe.model.crawls import Crawl, crawl_name_of
from crawlpipe.model.messages import PartitionOffset, Record


async def traceless_crawls(reader: LogReader, pruned: PrunePlan) -> dict[str, Crawl]:
    """Returns them by name. Until then the record keeps their old seeds and results from passing for a new crawl's."""
    pipeline, written = reader.pipeline, dict[int, float]()
    await pipeline.crawls.refresh()
    forgotten = {name: crawl for name, crawl in pipeline.crawls.crawls.items() if crawl.state == "forgotten"}
    if not forgotten:
        return {}
    await reader.for_each(await reader.retained("crawls"), lambda each: written.update({each.place.offset: each.time}))
    before = await _oldest_kept(reader, pruned) - MAX_CLOCK_SKEW_SECONDS
    await pipeline.progress.refresh()
    in_use = set(map(crawl_name_of, [*pipeline.progress.counts, *pipeline.progress.last_events]))
    await reader.for_each(await reader.retained("seeds"), lambda record: in_use.add(crawl_of(record)))
    in_use |= await _known_to_documents_agent(reader)
    old = (crawl for crawl in forgotten.values() if written.get(crawl.revision - 1, math.inf) < before)
    return {crawl.name: crawl for crawl in old if crawl.name not in in_use}


async def _known_to_documents_agent(reader: LogReader) -> set[str]:
    """That agent keeps a name's incarnation, and would ignore the pages of a crawl that began again at a lower one."""
    names = set[str]()

    def add(record: Record) -> None:
        names.add(crawl_name_of((record.key or b"").decode(errors="replace")))

    if STATE_TOPIC in reader.pipeline.layout.partitions:
        await reader.for_each(await reader.retained(STATE_TOPIC), add)
    return names


async def _oldest_kept(reader: LogReader, pruned: PrunePlan) -> float:
    times = [math.inf]
    for span in pruned.spans:
        firsts = await reader.read_at(span.topic, [PartitionOffset(*each) for each in span.ends.items()])
        times += [record.time for record in firsts.values()]
    return min(times)
