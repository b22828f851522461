"""Gives a command's workers the addresses and processors that local crawls began with, and records those of new ones.

A worker has one setup for all its crawls. On a cluster nothing is kept, since its workers are configured apart.
"""

import asyncio
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter
from typing import NoReturn

from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.errors import UsageError
from crawlpipe.runtime.control.pending_work import reopened_crawls, scheduled_crawls, unfinished_crawls
from crawlpipe.runtime.control.setup_checks import require_kept_processors, require_running_setup, why_not_loadable
from crawlpipe.runtime.control.update_crawl import MAX_NAMES_SHOWN, crawls_named, pause_crawls
from crawlpipe.runtime.local.setups import RunningSetup, Setup, SetupStore
from crawlpipe.runtime.logs import tell_user
from crawlpipe.runtime.services import Services

RECORD_SECONDS = 0.2


class WorkerSetup:
    """The setup of one command's workers. Follow the pipeline's tables before using it."""

    def __init__(self, services: Services, pipeline: Pipeline, say: Callable[[str], None]) -> None:
        self._services, self._pipeline, self._say = services, pipeline, say
        target = services.target
        self._store = None if target.broker else SetupStore(target.data, target.prefix)
        self._given = self._setup = target.given_setup()
        self._kept = self._load()

    def _load(self) -> dict[str, Setup]:
        """Returns the known crawls' setups, and deletes the rest: `prune` lets a forgotten id be used again."""
        if not self._store:
            return {}
        kept, known = self._store.load(), {crawl.id for crawl in self._pipeline.known_crawls()}
        if self._services.broker_is_private:  # Or else a crawl may have begun since the tables were read.
            self._store.delete(kept.keys() - known)
        return {crawl_id: setup for crawl_id, setup in kept.items() if crawl_id in known}

    @property
    def others_run(self) -> bool:
        """Whether another command's workers run in the data folder."""
        return bool(self._store and self._store.running())

    @property
    def lasting_others_run(self) -> bool:
        """Whether those are of `up` or the like, and so serve any crawl with their own settings."""
        return bool(self._store and (running := self._store.running()) and not running.by_crawl)

    @property
    def current(self) -> Setup:
        return self._setup

    def has_record(self, crawl: Crawl) -> bool:
        return crawl.id in self._kept

    def lacks_functions(self, crawl: Crawl) -> bool:
        return self._given.processors is None and bool(self._kept.get(crawl.id, Setup()).functions)

    async def check_others(self, crawl: Crawl) -> None:
        """Raises CrawlpipeError if another command's workers would run the crawl without its setup."""
        if self._store and self.has_record(crawl) and (running := self._store.running()):
            await require_running_setup(crawl.name, self._kept[crawl.id], running)

    def resume(self, crawl: Crawl) -> None:
        """Takes from the crawl's setup what the user did not give."""
        if self.has_record(crawl):
            self._use(self._kept[crawl.id], crawls_named([crawl.name]))

    async def resume_all(self) -> None:
        """Takes the setup of the running workers, or else of the crawls that have work. Pauses any that do not fit."""
        if self._store and (running := self._store.running()):
            self._use(running.setup, "running workers")
        elif self._kept and (crawls := list(filter(self.has_record, await self._crawls_with_work()))):
            fitting = crawls if self._given.processors is not None else self._largest_group(crawls)
            self._use(_union([self._kept[each.id] for each in fitting]), crawls_named([each.name for each in fitting]))
            ids = {each.id for each in fitting}
            await self._pause([each for each in crawls if each.id not in ids], ", which began with other processors")

    def _largest_group(self, crawls: Sequence[Crawl]) -> list[Crawl]:
        """Returns the most crawls that began with the same processors. Of equal groups, the last changed wins."""
        groups: dict[tuple[str, ...], list[Crawl]] = {}
        for crawl in crawls:
            groups.setdefault(self._kept[crawl.id].all_processors, []).append(crawl)
        return max(groups.values(), key=lambda group: (len(group), max(crawl.revision for crawl in group)))

    async def pause_unfinished(self, names: Collection[str]) -> None:
        await self._pause([crawl for crawl in await self._crawls_with_work() if crawl.name in names])

    async def pause_all_but(self, names: Collection[str], is_announced: bool = False) -> None:
        """Pauses the other crawls that have work. On a broker that is to last, only those that need another setup."""
        if self._services.broker or self._services.is_heir:
            await self._pause([crawl for crawl in await self._crawls_with_work() if crawl.name not in names])
        elif self._kept and (is_announced or not self.others_run):
            others = (crawl for crawl in await self._crawls_with_work() if crawl.name not in names)
            unfit = [crawl for crawl in filter(self.has_record, others) if not self._setup.serves(self._kept[crawl.id])]
            await self._pause(unfit, ", which began with other addresses or processors")

    def keep(self, crawl: Crawl) -> None:
        """Records this setup as the crawl's."""
        if self._store:
            self._store.save([crawl.id], self._setup)
            if not self.has_record(crawl):
                self._services.enter(self._deleted_if_refused(self._store, crawl))

    def announce(self, tasks: TaskGroup, by_crawl: bool = False) -> bool:
        """Tells other commands that workers run with this setup, and records it for each crawl that begins on them.

        Returns False, and does neither, if another command has announced its own.
        """
        running = RunningSetup(self._setup, self._given, by_crawl)
        if not (self._store and self._services.enter(self._store.announce(running))):
            return False
        finished = {crawl.id for crawl in self._pipeline.known_crawls() if self._pipeline.is_finished(crawl)}
        tasks.spawn(self._record_new_crawls(self._store, finished))
        return True

    async def _record_new_crawls(self, store: SetupStore, seen: set[str]) -> NoReturn:
        progress = self._pipeline.progress
        while True:
            await progress.wait_until(lambda: progress.counts.keys() != seen)
            new, forgotten = progress.counts.keys() - seen, seen - progress.counts.keys()
            store.save(new, self._setup, overwrite=False)
            store.delete(forgotten)
            seen.symmetric_difference_update(new | forgotten)
            await asyncio.sleep(RECORD_SECONDS)

    @contextmanager
    def _deleted_if_refused(self, store: SetupStore, crawl: Crawl) -> Iterator[None]:
        """Deletes a new record if the workers refuse their settings, since the crawl has then not begun with them."""
        before = self._pipeline.progress.summary(crawl.id).done
        try:
            yield
        except UsageError:
            if self._pipeline.progress.summary(crawl.id).done == before:
                store.delete([crawl.id])
            raise

    def _use(self, kept: Setup, subject: str) -> None:
        given, setup = self._given, self._given.over(kept)
        if given.processors is None:
            require_kept_processors(subject, kept)
        elif given.processors != kept.processors and (problem := why_not_loadable(given.processors)):
            raise UsageError(problem)  # Before they replace the kept ones.
        for line in _describe(subject, given, kept, setup):
            self._say(line)
        self._setup = setup
        self._services.retarget(self._services.target.with_setup(setup))

    async def _crawls_with_work(self) -> list[Crawl]:
        crawls = [*await unfinished_crawls(self._pipeline), *await reopened_crawls(self._pipeline, self._kept)]
        return list({crawl.id: crawl for crawl in (*crawls, *scheduled_crawls(self._pipeline))}.values())

    async def _pause(self, crawls: Sequence[Crawl], why: str = "") -> None:
        scheduled = {crawl.name for crawl in scheduled_crawls(self._pipeline)}
        paused = await pause_crawls(self._pipeline, crawls)
        for name in paused[:MAX_NAMES_SHOWN]:
            if name in scheduled:
                self._say(f"Paused the refreshes of the crawl {name}{why}. `crawlpipe resume {name}` lets them run.")
            else:
                self._say(f"Paused the unfinished crawl {name}{why}. `crawlpipe crawl --name {name}` goes on with it.")
        if rest := paused[MAX_NAMES_SHOWN:]:
            self._say(f"Paused {len(rest):,} more. `crawlpipe list` shows them.")


async def set_up_for_all_crawls(services: Services, pipeline: Pipeline, tasks: TaskGroup) -> None:
    """Sets up the workers of `up` or `worker`, before they begin."""
    if not services.target.broker:
        await pipeline.follow_tables(tasks)
        setup = WorkerSetup(services, pipeline, tell_user)
        await setup.resume_all()
        if not setup.announce(tasks):
            tasks.spawn(_announce_later(setup, tasks))


async def _announce_later(setup: WorkerSetup, tasks: TaskGroup) -> None:
    """Announces the workers once those that came first have ended."""
    while setup.others_run or not setup.announce(tasks):
        await asyncio.sleep(RECORD_SECONDS)


def _union(setups: Sequence[Setup]) -> Setup:
    """Returns all of the addresses, with the first setup's processors."""
    seed_hosts = dict.fromkeys(each for setup in setups for each in setup.seed_hosts)
    ranges = dict.fromkeys(each for setup in setups for each in setup.ranges or ())
    return Setup(tuple(seed_hosts), tuple(ranges), setups[0].processors, setups[0].functions)


def _describe(subject: str, given: Setup, kept: Setup, setup: Setup) -> Iterator[str]:
    for noun, of in (("addresses", attrgetter("addresses")), ("processors", attrgetter("all_processors"))):
        if taken := [each for each in of(setup) if each not in of(given)]:
            yield f"Using the {noun} that the {subject} began with: {', '.join(taken)}."
        if replaced := [each for each in of(kept) if each not in of(setup)]:
            yield f"The {noun} that are given replace these of the {subject}: {', '.join(replaced)}."
