"""`crawlpipe explain`"""

from collections.abc import Iterator

import click

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.cli.output import print_report
from crawlpipe.cli.render_text import render_lines
from crawlpipe.cli.url_arguments import read_url_arguments
from crawlpipe.history.explain.explainer import explain_url
from crawlpipe.history.explain.report import ExplainedOrder, Explanation, RobotsDecision, SeriesHop, TopicOffset, Try
from crawlpipe.model.display_text import format_duration, plural
from crawlpipe.runtime.control.update_crawl import existing_crawl


@options.command(example="explain https://a.example/pricing")
@click.argument("url")
@click.option("--name", type=options.NAME, help="The crawl. Default: the latest that knows the URL.")
@options.json_option
def explain(common: options.Common, url: str, name: str | None, as_json: bool) -> None:
    """Say how a URL was found and what became of it, or why it was never fetched."""
    (url,) = read_url_arguments([url])

    async def look_up(context: CommandContext) -> Explanation:
        if name is not None:
            await existing_crawl(context.pipeline, name)
        return await explain_url(context.pipeline, url, name)

    explanation = run_command(common.target, "explain", look_up)
    print_report(explanation, _lines(explanation), as_json)


def _lines(report: Explanation) -> Iterator[str]:
    yield from (f"{report.url} in the crawl {report.crawl}", report.summary)
    if report.path:
        yield from ("", "Path from its seed", *(f"  {step.how:<13}{step.url}" for step in report.path))
    if report.series:
        yield from ("", "Redirects", *map(_hop_line, report.series))
    if report.robots:
        yield from ("", _robots_line(report.robots))
    if report.visits_left_out:
        yield from ("", f"Left out: {plural(report.visits_left_out, 'earlier order')}.")
    for visit in report.visits:
        yield from _visit_lines(visit)
    if report.other_crawls:
        yield from ("", f"Also in {', '.join(report.other_crawls)}: choose with --name.")


def _hop_line(hop: SeriesHop) -> str:
    mark, status = ">" if hop.here else " ", hop.status or "-"
    return f"{mark} {status:<5}{hop.url}  (priority {hop.priority:.3g}, {hop.reason or hop.group or 'open'})"


def _robots_line(robots: RobotsDecision) -> str:
    effect = "allows it" if robots.allowed else f"forbids it: {robots.rule}"
    delay = f"; Crawl-delay {format_duration(robots.crawl_delay)}" if robots.crawl_delay else ""
    ignored = "" if robots.obeyed else "; politeness.robots is off"
    return f"{robots.url} {effect}{delay}{ignored}  {_offsets(robots.stored)}"


def _visit_lines(visit: ExplainedOrder) -> Iterator[str]:
    yield ""
    facts = f"{visit.how}, depth {visit.depth}, priority {visit.priority:.3g}"
    yield f"Order {visit.id}: {facts}  {_offsets(visit.ordered)}".rstrip()
    for each in visit.tries:
        yield from _try_lines(each)
    if visit.waiting_for:
        yield f"  It waits for {visit.waiting_for}."


def _try_lines(attempt: Try) -> Iterator[str]:
    yield f"  {attempt.turn + 1}. {attempt.at or '-'}  {attempt.reason or '(expired)'} -> {attempt.group}"
    requested = attempt.elapsed_seconds is not None
    facts = [
        attempt.waited_seconds and f"waited {format_duration(attempt.waited_seconds)}",
        requested and attempt.delay is not None and f"delay {format_duration(attempt.delay)}",
        f"took {format_duration(attempt.elapsed_seconds or 0)}" if requested else attempt.reason and "no request",
        attempt.processor and f"reason by {attempt.processor}, group by {attempt.rule}",
        attempt.prerequisite and f"then waited for {attempt.prerequisite}",
        attempt.retry_at and f"put aside until {attempt.retry_at}",
        attempt.hold_until and f"host held until {attempt.hold_until}",
    ]
    offsets = _offsets(attempt.response, attempt.result, attempt.verdict)
    yield from (f"     {line}" for line in (attempt.detail, "; ".join(map(str, filter(None, facts))), offsets) if line)
    if attempt.rendered:
        yield from (f"     {line}" for line in render_lines(attempt.rendered, attempt.loaded))


def _offsets(*offsets: TopicOffset | None) -> str:
    named = ", ".join(f"{each.topic} {each.partition}:{each.offset}" for each in offsets if each)
    return named and f"[{named}]"
