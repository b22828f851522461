"""`crawlpipe audit`"""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing

import click

from crawlpipe.cli import filter_options as selecting
from crawlpipe.cli import options
from crawlpipe.cli.read_progress import metered
from crawlpipe.cli.streamed_report import Listing
from crawlpipe.cli.terminal import show
from crawlpipe.history.audit import auditor as history
from crawlpipe.history.audit.politeness_checks import HostAudit
from crawlpipe.model.display_text import plural
from crawlpipe.runtime.control.steer import existing_crawl
from crawlpipe.runtime.exits import MATCHED, run_until_signal
from crawlpipe.runtime.services import Services, services


@click.command()
@click.argument("name", type=options.NAME, required=False)
@click.option("--host", type=selecting.HOST, help="Only this host, or this URL's.")
@selecting.partial_option
@options.json_option
@options.connected
def audit(given: options.Given, name: str | None, host: str | None, partial: bool, as_json: bool) -> int:
    """Check from the log that delays, holds and robots.txt were kept. Exits 3 on a breach.

    \b
    Example:
      crawlpipe audit --host a.example
    """
    with services(given.target, "audit") as found:
        return MATCHED if run_until_signal(_audit(found, name, host, partial, as_json)) else 0


async def _audit(found: Services, name: str | None, host: str | None, partial: bool, as_json: bool) -> int:
    async with found.pipeline() as (pipeline, tasks):
        crawl = None if name is None else await tasks.watch(existing_crawl(pipeline, name))
        with metered(pipeline, partial) as reading:
            async with aclosing(history.audit_crawl(reading, crawl, host)) as audits:
                return await tasks.watch(_report(audits, as_json))


async def _report(audits: AsyncIterator[HostAudit], as_json: bool) -> int:
    """Host by host, since there may be millions. Returns the number of breaches."""
    listing, hosts, requests, breaches = Listing(as_json), 0, 0, 0
    listing.begin("hosts")
    async for each in audits:
        listing.add(each, _lines(each))
        hosts, requests, breaches = hosts + 1, requests + each.requests, breaches + sum(each.breaches.values())
    verdict = f"{breaches:,} breach{'' if breaches == 1 else 'es'}" if breaches else "no breach"
    summary = f"{plural(requests, 'request')} to {plural(hosts, 'host')}: {verdict}."
    listing.end({"requests": requests, "breaches": breaches}, summary) if as_json else show([summary])
    return breaches


def _lines(found: HostAudit) -> Iterator[str]:
    yield f"{found.host}: {plural(found.requests, 'request')} by {', '.join(found.crawls)}"
    yield f"  period        {found.first} to {found.last}"
    if found.shortest_gap is not None:
        yield f"  shortest gap  {found.shortest_gap:.3f} s, with a delay of {found.delay:g} s in force"
    yield f"  connections   at most {found.most_connections}"
    yield f"  holds         {found.holds:,}"
    ignored = f"; {found.robots_ignored:,} made with politeness.robots off" if found.robots_ignored else ""
    yield f"  robots.txt    {plural(found.robots_checked, 'request')} checked{ignored}"
    yield f"  breaches      {', '.join(f'{kind} {count:,}' for kind, count in found.breaches.items()) or 'none'}"
    for breach in found.examples:
        place = "{partition}:{offset}".format(**breach.source)
        yield f"    {breach.at} {breach.url}: {breach.detail} [fetched {place}]"
    yield ""
