"""The report of `explain`. Times are RFC 3339, and what has expired from the log is null."""

from dataclasses import dataclass, field

from crawlpipe.model.result_fields import RenderedFields


@dataclass(frozen=True)
class TopicOffset:
    topic: str
    partition: int
    offset: int


@dataclass(frozen=True)
class PathStep:
    """A URL on the way from the seed."""

    url: str
    depth: int
    how: str  # seed, link, asset, outlink, sitemap, resource, prerequisite, alone or redirect.


@dataclass(frozen=True)
class SeriesHop:
    """A URL of a redirect series. One that is still open has no status, group or reason."""

    url: str
    status: int | None
    priority: float
    group: str | None
    reason: str | None
    here: bool = False  # It is the URL that was asked about.


@dataclass(frozen=True)
class Try:
    turn: int
    group: str
    result: TopicOffset
    verdict: TopicOffset | None = None
    response: TopicOffset | None = None
    at: str | None = None
    reason: str | None = None
    detail: str | None = None
    status: int | None = None
    processor: str | None = None  # What chose the reason,
    rule: str | None = None  # and what chose the group.
    elapsed_seconds: float | None = None  # None if it made no request.
    delay: float | None = None  # The host's delay then.
    waited_seconds: float | None = None  # Since the try before, or since it was ordered.
    retry_at: str | None = None
    hold_until: str | None = None
    prerequisite: str | None = None
    rendered: RenderedFields | None = None
    loaded: list[str] = field(default_factory=list)  # The URLs of that render's resources.


@dataclass(frozen=True)
class ExplainedOrder:
    """One order for the URL."""

    id: str
    state: str  # queued, parked, later or done.
    how: str
    via: str | None
    depth: int
    priority: float
    ordered: TopicOffset | None
    tries: list[Try]
    waiting_for: str | None


@dataclass(frozen=True)
class RobotsDecision:
    """What the latest robots.txt of the URL's origin says to the crawl's user agent."""

    url: str
    obeyed: bool  # `politeness.robots`
    allowed: bool
    rule: str | None  # What forbids it.
    crawl_delay: float
    stored: TopicOffset


@dataclass(frozen=True)
class Explanation:
    url: str
    crawl: str
    host: str
    state: str  # Its main order's, or `unknown` if it never became an order.
    summary: str
    robots: RobotsDecision | None = None
    dropped_by: str | None = None  # The setting or trap that would drop a link to the URL.
    path: list[PathStep] = field(default_factory=list)  # From its seed to itself.
    series: list[SeriesHop] = field(default_factory=list)  # First to last. Empty without redirects.
    visits: list[ExplainedOrder] = field(default_factory=list)  # The oldest first.
    visits_left_out: int = 0
    other_crawls: list[str] = field(default_factory=list)  # Those that have an order for it too.
