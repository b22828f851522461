"""`crawlpipe explain`"""

from collections.abc import Iterator

import click

from crawlpipe.cli import options
from crawlpipe.cli.terminal import show, show_json
from crawlpipe.history.explain import explainer as history
from crawlpipe.history.explain.report import Explanation, Offset, RobotsRule, SeriesHop, Try, Visit
from crawlpipe.model.display_text import format_duration, plural
from crawlpipe.runtime.control.steer import existing_crawl
from crawlpipe.runtime.exits import run_until_signal
from crawlpipe.runtime.services import Services, services


@click.command()
@click.argument("url")
@click.option("--name", type=options.NAME, help="The crawl. Default: the latest that knows the URL.")
@options.json_option
@options.connected
def explain(given: options.Given, url: str, name: str | None, as_json: bool) -> None:
    """Say how a URL was found and what became of it, or why it was never fetched.

    \b
    Example:
      crawlpipe explain https://a.example/pricing
    """
    (typed,) = options.typed_urls([url])
    with services(given.target, "explain") as found:
        explanation = run_until_signal(_explain(found, typed, name))
    show_json(explanation) if as_json else show(_lines(explanation))


async def _explain(found: Services, url: str, name: str | None) -> Explanation:
    async with found.pipeline() as (pipeline, tasks):
        if name is not None:
            await tasks.watch(existing_crawl(pipeline, name))
        return await tasks.watch(history.explain_url(pipeline, url, name))


def _lines(told: Explanation) -> Iterator[str]:
    yield from (f"{told.url} in the crawl {told.crawl}", told.summary)
    if told.path:
        yield from ("", "Path from its seed", *(f"  {step.how:<13}{step.url}" for step in told.path))
    if told.series:
        yield from ("", "Redirects", *map(_hop_line, told.series))
    if told.robots:
        yield from ("", _robots_line(told.robots))
    if told.visits_left_out:
        yield from ("", f"Left out: {plural(told.visits_left_out, 'earlier order')}.")
    for visit in told.visits:
        yield from _visit_lines(visit)
    if told.other_crawls:
        yield from ("", f"Also in {', '.join(told.other_crawls)}: choose with --name.")


def _hop_line(hop: SeriesHop) -> str:
    mark, status = ">" if hop.here else " ", hop.status or "-"
    return f"{mark} {status:<5}{hop.url}  (priority {hop.priority:.3g}, {hop.reason or hop.group or 'open'})"


def _robots_line(robots: RobotsRule) -> str:
    says = "allows it" if robots.allowed else f"forbids it: {robots.rule}"
    delay = f"; Crawl-delay {format_duration(robots.crawl_delay)}" if robots.crawl_delay else ""
    ignored = "" if robots.obeyed else "; politeness.robots is off"
    return f"{robots.url} {says}{delay}{ignored}  {_offsets(robots.stored)}"


def _visit_lines(visit: Visit) -> Iterator[str]:
    yield ""
    facts = f"{visit.how}, depth {visit.depth}, priority {visit.priority:.3g}"
    yield f"Order {visit.id}: {facts}  {_offsets(visit.ordered)}".rstrip()
    for each in visit.tries:
        yield from _try_lines(each)
    if visit.waiting_for:
        yield f"  It waits for {visit.waiting_for}."


def _try_lines(tried: Try) -> Iterator[str]:
    yield f"  {tried.turn + 1}. {tried.at or '-'}  {tried.reason or '(expired)'} -> {tried.group}"
    requested = tried.elapsed_seconds is not None
    facts = [
        tried.waited_seconds and f"waited {format_duration(tried.waited_seconds)}",
        requested and tried.delay is not None and f"delay {format_duration(tried.delay)}",
        f"took {format_duration(tried.elapsed_seconds or 0)}" if requested else tried.reason and "no request",
        tried.processor and f"reason by {tried.processor}, group by {tried.rule}",
        tried.prerequisite and f"then waited for {tried.prerequisite}",
        tried.retry_at and f"put aside until {tried.retry_at}",
        tried.hold_until and f"host held until {tried.hold_until}",
    ]
    lines = [
        tried.detail,
        "; ".join(map(str, filter(None, facts))),
        _offsets(tried.response, tried.result, tried.verdict),
    ]
    yield from (f"     {line}" for line in lines if line)


def _offsets(*places: Offset | None) -> str:
    named = ", ".join(f"{place.topic} {place.partition}:{place.offset}" for place in places if place)
    return named and f"[{named}]"
