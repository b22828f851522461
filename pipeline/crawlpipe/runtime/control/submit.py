"""Spools seeds to disk, writes them to `seeds`, and waits until they are crawled."""

import re
import tempfile
import weakref
from collections.abc import Collection, Iterable, Iterator
from hashlib import blake2b
from itertools import islice
from typing import Self

import msgspec
from msgspec.structs import replace

from crawlpipe.agents.admit import INCARNATION_HEADER
from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.messages import Message
from crawlpipe.model.progress import LastEvent
from crawlpipe.model.seeds import Seed
from crawlpipe.model.urls import hostname_of
from crawlpipe.runtime.control.wait import wait_until_finished

SEEDS_PER_WRITE = 2000


class SeedSpool:
    """Seeds in a temporary file. They are all read before any is sent, since the crawl's name derives from them."""

    def __init__(self, seeds: Iterable[Seed]) -> None:
        self._file = tempfile.SpooledTemporaryFile(max_size=2**20)  # noqa: SIM115
        weakref.finalize(self, self._file.close)  # The Python API's has no `with` around its use.
        self.count, first_host, digest = 0, "", blake2b(digest_size=3)
        self.crawls: set[str | None] = set()  # Those that the seeds name.
        self._templates: dict[str | None, str] = {}  # The first that each one's seeds name.
        for seed in seeds:
            self._file.write(msgspec.json.encode(seed) + b"\n")
            digest.update(seed.url.encode() + b"\n")
            self.count, first_host = self.count + 1, first_host or hostname_of(seed.url)
            self.crawls.add(seed.crawl)
            if seed.template:
                self._templates.setdefault(seed.crawl, seed.template)
        stem = re.sub(r"[^a-z0-9.-]+", "-", first_host.removeprefix("www.")).strip(".-")[:60]
        self.name = f"{stem or 'seeds'}-{digest.hexdigest()}"

    def templates(self, name: str | None = None) -> dict[str, str]:
        """Returns each crawl's first template. A `name` replaces the crawls that the seeds name."""
        return {name or own or self.name: template for own, template in reversed(self._templates.items())}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __iter__(self) -> Iterator[Seed]:
        self._file.seek(0)
        return map(msgspec.json.Decoder(Seed).decode, self._file)


def with_argument_ids(seeds: Iterable[Seed]) -> Iterator[Seed]:
    """Numbers the seeds that have no id. The command and the Python API do so alike, so either resumes the other."""
    for number, seed in enumerate(seeds, 1):
        yield replace(seed, id=f"arg-{number}") if seed.id is None else seed


async def submit_seeds(
    pipeline: Pipeline, seeds: Iterable[Seed], crawls: Collection[Crawl] = ()
) -> dict[str, dict[int, int]]:
    """Writes the seeds. Returns, for each crawl, the offsets of `seeds` that its `finished` event must cover.

    A seed for one of `crawls` names its incarnation, so a `forget` also covers the seeds that are not yet written.
    """
    for crawl in crawls:
        await pipeline.require_for(crawl.settings)
    headers = {crawl.name: [(INCARNATION_HEADER, b"%d" % crawl.incarnation)] for crawl in crawls}
    covered: dict[str, dict[int, int]] = {}
    remaining, route = iter(seeds), 0
    while batch := list(islice(remaining, SEEDS_PER_WRITE)):
        route += 1
        keyed = ((seed.crawl or "", msgspec.json.encode(seed)) for seed in batch)
        messages = [Message("seeds", name, value, route, headers.get(name, ())) for name, value in keyed]
        for message, place in zip(messages, await pipeline.producer.publish(messages), strict=True):
            covered.setdefault(message.key, {})[place.partition] = place.offset + 1
    return covered


async def wait_for_seeds(pipeline: Pipeline, crawl: Crawl, ends: ByPartition, earlier: LastEvent | None) -> None:
    """Waits for the `finished` that covers submitted seeds. `earlier` is the crawl's last event before they were sent.

    That event can seem to cover them, if `seeds` was created again since.
    """
    if earlier and earlier.event == "finished":
        await pipeline.progress.wait_until(lambda: pipeline.progress.last_events.get(crawl.id) != earlier)
    await wait_until_finished(pipeline, crawl, ends)
