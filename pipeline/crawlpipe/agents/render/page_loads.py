"""What one page has loaded and missed. It outlives a tab, so a second try asks for nothing again."""

import asyncio

from crawlpipe.agents.render.requests import Got, Load, Miss, Wanted
from crawlpipe.agents.render.wholeness import may_hold_content
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.messages import clip_text
from crawlpipe.model.rendering import LoadedResource, MissedResource

MAX_RESOURCES = 300
MAX_MEGABYTES = 64
MAX_ORDERS_AT_ONCE = 8  # So a page that fails for asking too much has put few requests in the queue.
MAX_REFUSALS_LISTED = 200
MAX_LISTED_URL_LENGTH = 400


class RenderFailed(Exception):
    """The page is at fault. The message is its result's `detail`."""


class PageLoads:
    def __init__(self, load: Load, tasks: TaskGroup, host: str) -> None:
        self._load, self._tasks, self._orders = load, tasks, asyncio.Semaphore(MAX_ORDERS_AT_ONCE)
        self._loads: dict[Wanted, asyncio.Task[Got | Miss]] = {}
        self._refused: dict[MissedResource, None] = {}
        self._host, self._bytes = host, 0

    def __len__(self) -> int:
        return len(self._loads)

    def start(self, wanted: Wanted) -> asyncio.Task[Got | Miss]:
        """Returns the request's load, which may have begun or ended already. Raises RenderFailed at a limit."""
        if self._bytes > MAX_MEGABYTES * 2**20:
            raise RenderFailed(f"Its scripts loaded more than {MAX_MEGABYTES} MB.")
        if wanted not in self._loads:
            if len(self._loads) >= MAX_RESOURCES:
                raise RenderFailed(f"It asked for more than {MAX_RESOURCES} resources.")
            self._loads[wanted] = self._tasks.spawn(self._run(wanted))
        return self._loads[wanted]

    def refuse(self, url: str, why: str) -> None:
        if len(self._refused) < MAX_REFUSALS_LISTED:
            self._refused[self._missed(url, Miss(why), is_data=why == "cors")] = None

    async def wait(self) -> None:
        await asyncio.gather(*self._loads.values())

    @property
    def loaded(self) -> tuple[LoadedResource, ...]:
        got = ((wanted, each) for wanted, each in self._ended() if isinstance(each, Got))
        return tuple(LoadedResource(listed_url(w.url), w.request, each.status, each.source) for w, each in got)

    @property
    def missed(self) -> tuple[MissedResource, ...]:
        """What the page did not get. An error status is passed on, and listed too."""
        lacking = (
            self._missed(
                wanted.url, each if isinstance(each, Miss) else Miss(f"http_{each.status}"), wanted.kind == "data"
            )
            for wanted, each in self._ended()
            if isinstance(each, Miss) or each.status >= 400
        )
        return (*lacking, *self._refused)

    def _missed(self, url: str, miss: Miss, is_data: bool) -> MissedResource:
        return MissedResource(listed_url(url), *miss, may_hold_content(url, miss.why, is_data, self._host))

    def _ended(self) -> list[tuple[Wanted, Got | Miss]]:
        return [(wanted, task.result()) for wanted, task in self._loads.items() if task.done() and not task.cancelled()]

    async def _run(self, wanted: Wanted) -> Got | Miss:
        async with self._orders:
            got = await self._load(wanted) if self._bytes <= MAX_MEGABYTES * 2**20 else Miss("too_large", failed=True)
        self._bytes += len(got.body) if isinstance(got, Got) else 0
        return got


def listed_url(url: str) -> str:
    """Returns the URL, cut so that a page's lists fit in any message."""
    return clip_text(url, MAX_LISTED_URL_LENGTH)
