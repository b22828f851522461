"""A crawl's settings, which are stored in Kafka. The descriptions here are the manual's."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from crawlpipe.model.groups import Group
from crawlpipe.version import VERSION

ScopeMode = Literal["site", "domain", "prefix", "any"]
TextForm = Literal["none", "text", "markdown"]
Seconds = Annotated[float, Meta(ge=0, le=31_536_000)]
Count = Annotated[int, Meta(ge=1, le=10**15)]
Depth = Annotated[int, Meta(ge=0, le=1_000_000)]
Connections = Annotated[int, Meta(ge=1, le=256)]


def about(description: str) -> Meta:
    return Meta(description=description)


class Section(Struct, frozen=True, omit_defaults=True):
    """A group of settings. Only what differs from the default is stored."""


class ScopeSettings(Section, frozen=True):
    mode: Annotated[
        ScopeMode,
        about("`site` (the seed's hostname, with or without `www.`), `domain`, `prefix` (the seed's folder) or `any`."),
    ] = "site"
    allow: Annotated[tuple[str, ...], about("More hostnames to crawl. `*.a.example` names its subdomains.")] = ()
    deny: Annotated[tuple[str, ...], about("Regular expressions. A URL that contains a match is never fetched.")] = ()
    max_depth: Annotated[Depth, about("The most links to follow from a seed.")] = 20
    max_pages: Annotated[Count | None, about("The most pages to request. A redirect series counts once.")] = None
    max_pages_per_host: Annotated[Count | None, about("The same, for each host.")] = None
    assets: Annotated[bool, about("Also fetch images, scripts, styles and what CSS names, on any host.")] = False
    check_outlinks: Annotated[bool, about("Fetch each out-of-scope link, and follow no link from it.")] = False
    sitemaps: Annotated[bool, about("Also queue what the sitemaps in robots.txt list, or else `/sitemap.xml`.")] = False
    traps: Annotated[bool, about("Drop traps, and ignore session ids. Fixed once the crawl has begun.")] = True
    ignore_parameters: Annotated[
        tuple[str, ...],
        about("Query parameters that make no new page; `tracking` names the usual ones. Fixed once it has begun."),
    ] = ()
    skip_nofollow: Annotated[bool, about("Drop links that are marked `rel=nofollow`.")] = False


class PolitenessSettings(Section, frozen=True):
    delay: Annotated[Seconds, about("Seconds from one request to a host, begun or ended, to the next.")] = 0.5
    connections: Annotated[Connections, about("Requests open at once on a host, over all workers and crawls.")] = 1
    robots: Annotated[bool, about("Obey robots.txt.")] = True
    max_hold: Annotated[Seconds, about("A host that asks for a longer wait fails as `host_unreachable`.")] = 3600


class RetrySettings(Section, frozen=True):
    attempts: Annotated[int, Meta(ge=1, le=100), about("The most requests for one order.")] = 4
    backoff: Annotated[Seconds, about("Seconds before the first retry. The wait doubles each time.")] = 15
    outage: Annotated[
        Seconds, about("How long an origin that has served this crawl may be down before its queue fails.")
    ] = 1800


class RedirectSettings(Section, frozen=True):
    boost: Annotated[float, Meta(ge=0, le=1000), about("What a revisit order adds to its parent's priority.")] = 0.5
    max_hops: Annotated[int, Meta(ge=0, le=30), about("The most redirects in a series.")] = 10
    mode: Annotated[
        Literal["external", "internal"], about("`internal` follows hops on one origin within a try, for one result.")
    ] = "external"


class FetchSettings(Section, frozen=True):
    timeout: Annotated[float, Meta(gt=0, le=3600), about("Seconds for a whole response.")] = 30
    max_bytes: Annotated[int, Meta(ge=1, le=2**30), about("The largest body, compressed or not.")] = 5 * 2**20
    body: Annotated[Literal["all", "html", "none"], about("`html` or `none` leaves other bodies unread.")] = "all"
    types: Annotated[
        tuple[str, ...] | None, about("Media types to read, or `html`, `pdf`, `text`. Others end as `unwanted_type`.")
    ] = None
    user_agent: Annotated[str, about("The `User-Agent`. Its first word is the name that robots.txt sees.")] = (
        f"crawlpipe/{VERSION}"
    )
    contact: Annotated[str | None, about("A URL or an email address to add to the user agent.")] = None
    headers: Annotated[dict[str, str], about("More request headers. Credential headers are refused.")] = {}
    send_referer: Annotated[bool, about("Send `Referer` with a link from the same origin.")] = True
    cookies: Annotated[
        Literal["series", "crawl"], about("How long cookies are kept: for one redirect series, or for the crawl.")
    ] = "series"


class OutputSettings(Section, frozen=True):
    body: Annotated[bool, about("Put the body in each result.")] = True
    link_text: Annotated[bool, about("Add `text` and `rel` to each link.")] = False
    main_text: Annotated[
        TextForm, about("Add the main content of HTML, PDF and plain text, as `text` or `markdown`, and metadata.")
    ] = "none"
    documents: Annotated[bool, about("Keep the topic `documents` in step with the site. It implies main text.")] = False

    @property
    def text_form(self) -> TextForm:
        return "text" if self.documents and self.main_text == "none" else self.main_text


class RefreshSettings(Section, frozen=True):
    every: Annotated[
        Annotated[float, Meta(ge=1, le=31_536_000)] | None, about("Begin another pass this long after the last ended.")
    ] = None


class RenderSettings(Section, frozen=True):
    mode: Annotated[
        Literal["never", "auto", "always"],
        about("Which HTML pages a browser renders. `auto` picks those that look built by scripts."),
    ] = "never"
    wait_for: Annotated[str | None, about("A CSS selector. A render waits for a match, and fails without one.")] = None
    timeout: Annotated[
        float, Meta(gt=0, le=3600), about("The most seconds in the browser for a page, waits for the queue aside.")
    ] = 30
    post: Annotated[bool, about("Let a page's scripts POST to the page's own host.")] = False

    @property
    def enabled(self) -> bool:
        return self.mode != "never"


class HostSettings(Section, frozen=True):
    delay: Annotated[Seconds | None, about("Replaces `politeness.delay` on this host.")] = None
    connections: Annotated[Connections | None, about("Replaces `politeness.connections` on this host.")] = None
    max_pages: Annotated[Count | None, about("Replaces `scope.max_pages_per_host` on this host.")] = None


class CrawlSettings(Section, frozen=True):
    scope: ScopeSettings = field(default_factory=ScopeSettings)
    politeness: PolitenessSettings = field(default_factory=PolitenessSettings)
    retry: RetrySettings = field(default_factory=RetrySettings)
    redirect: RedirectSettings = field(default_factory=RedirectSettings)
    fetch: FetchSettings = field(default_factory=FetchSettings)
    output: OutputSettings = field(default_factory=OutputSettings)
    refresh: RefreshSettings = field(default_factory=RefreshSettings)
    render: RenderSettings = field(default_factory=RenderSettings)
    groups: Annotated[dict[str, Group], about("The group of a reason, or of a class such as `http_4xx`.")] = {}
    hosts: dict[str, HostSettings] = {}
    use: Annotated[
        tuple[str, ...] | None, about("Which of the workers' processors run, by function or module name. Default: all.")
    ] = None

    def delay_on(self, host: str) -> float:
        own = self.hosts.get(host)
        return self.politeness.delay if own is None or own.delay is None else own.delay

    def connections_on(self, host: str) -> int:
        own = self.hosts.get(host)
        return (own and own.connections) or self.politeness.connections

    def max_pages_on(self, host: str) -> int | None:
        own = self.hosts.get(host)
        return (own and own.max_pages) or self.scope.max_pages_per_host
