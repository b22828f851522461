"""What orders and responses carry in a crawl that renders."""

from typing import Literal

from msgspec import Struct

from crawlpipe.model.messages import PartitionOffset

RENDER = "render"  # The name of the feature, its stage and its built-in processor.
RENDER_NEEDED = "render_needed"

ResourceKind = Literal["code", "data"]  # Scripts and styles are code.


class Resource(Struct, frozen=True, omit_defaults=True):
    """Marks an order that a page's scripts have asked for."""

    kind: ResourceKind
    digest: str  # Names the request within a pass. Pages share the response to one digest.
    job: str  # The render that waits for it,
    page_host: str  # and that render's key in `renders`.
    ask: str  # Names the request within that render.
    headers: tuple[tuple[str, str], ...] = ()  # Those that the script set.


class LoadedResource(Struct, frozen=True, omit_defaults=True, gc=False):
    url: str  # It may be cut.
    request: str  # A digest of the whole URL, and of any POST's body.
    status: int
    source: PartitionOffset  # In `fetched`.


class MissedResource(Struct, frozen=True, omit_defaults=True, gc=False):
    url: str
    why: str
    failed: bool = False  # It was requested in vain, and not refused by a rule.
    needed: bool = False  # It may hold some of the page's content.


class Rendering(Struct, frozen=True, omit_defaults=True):
    """Marks a response whose body is a browser's view of the page, in UTF-8. No request was made for it."""

    source: PartitionOffset  # Of the page as it was received, in `fetched`.
    seconds: float = 0.0
    loaded: tuple[LoadedResource, ...] = ()
    missed: tuple[MissedResource, ...] = ()
    redirect: str | None = None  # Where its scripts went instead.
    truncated: bool = False

    @property
    def whole_urls(self) -> list[str]:
        """Those that were loaded, and are not also missed for their status."""
        return [each.url for each in self.loaded if each.status < 400]
