"""`crawlpipe audit`"""

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing

import click

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.cli.output import StreamedReport, print_lines
from crawlpipe.cli.progress import reader_with_progress
from crawlpipe.history.audit.auditor import audit_crawl
from crawlpipe.history.audit.politeness_checks import HostAudit
from crawlpipe.model.display_text import plural
from crawlpipe.runtime.control.update_crawl import existing_crawl
from crawlpipe.runtime.shutdown import CHECK_FAILED


@options.command(example="audit --host a.example")
@click.argument("name", type=options.NAME, required=False)
@click.option("--host", type=options.HOST, help="Only this host, or this URL's.")
@options.partial_option
@options.json_option
def audit(common: options.Common, name: str | None, host: str | None, partial: bool, as_json: bool) -> int:
    """Check from the log that delays, holds and robots.txt were obeyed. Exits 3 on a breach."""

    async def count_breaches(context: CommandContext) -> int:
        crawl = None if name is None else await existing_crawl(context.pipeline, name)
        with reader_with_progress(context.pipeline, partial) as reader:
            async with aclosing(audit_crawl(reader, crawl, host)) as audits:
                return await _report(audits, as_json)

    return CHECK_FAILED if run_command(common.target, "audit", count_breaches) else 0


async def _report(audits: AsyncIterator[HostAudit], as_json: bool) -> int:
    """Prints each host's audit as it comes, since there may be millions. Returns the number of breaches."""
    report, hosts, requests, breaches = StreamedReport(as_json), 0, 0, 0
    report.begin_list("hosts")
    async for each in audits:
        report.add(each, _lines(each))
        hosts, requests, breaches = hosts + 1, requests + each.requests, breaches + sum(each.breaches.values())
    result = f"{breaches:,} breach{'' if breaches == 1 else 'es'}" if breaches else "no breach"
    summary = f"{plural(requests, 'request')} to {plural(hosts, 'host')}: {result}."
    report.end({"requests": requests, "breaches": breaches}, summary) if as_json else print_lines([summary])
    return breaches


def _lines(audited: HostAudit) -> Iterator[str]:
    yield f"{audited.host}: {plural(audited.requests, 'request')} by {', '.join(audited.crawls)}"
    yield f"  period        {audited.first} to {audited.last}"
    if audited.shortest_gap is not None:
        yield f"  shortest gap  {audited.shortest_gap:.3f} s, with a delay of {audited.delay:g} s in force"
    yield f"  connections   at most {audited.most_connections}"
    yield f"  holds         {audited.holds:,}"
    yield from (f"    {at}: an operator lifted a hold that the server had asked for." for at in audited.holds_lifted)
    ignored = f"; {audited.robots_ignored:,} made with politeness.robots off" if audited.robots_ignored else ""
    yield f"  robots.txt    {plural(audited.robots_checked, 'request')} checked{ignored}"
    yield f"  breaches      {', '.join(f'{kind} {count:,}' for kind, count in audited.breaches.items()) or 'none'}"
    for breach in audited.examples:
        place = "{partition}:{offset}".format(**breach.source)
        yield f"    {breach.at} {breach.url}: {breach.detail} [fetched {place}]"
    yield ""
