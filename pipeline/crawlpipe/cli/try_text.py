"""Formats what `crawlpipe try` found as lines of text. Data and records are shown whole, and the rest in brief."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import msgspec

from crawlpipe.agents.single_url import Step
from crawlpipe.cli.css_matches import Match
from crawlpipe.cli.render_text import render_lines
from crawlpipe.model.display_text import plural
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Links, Order
from crawlpipe.model.result_fields import ResultFields

MAX_LINKS_SHOWN = 20
MAX_TEXT_LINES_SHOWN = 30
MAX_BRIEF_CHARACTERS = 200


def step_lines(steps: Sequence[Step]) -> Iterator[str]:
    """Yields a line for each request, and then what the last result holds."""
    yield from (line for step in steps for line in _request_lines(step))
    result, disposition = steps[-1].result, steps[-1].disposition
    yield from (f"{name:<8}{value}" for name, value in _fields(result).items() if value)
    if result["rendered"]:
        yield from ("", *render_lines(result["rendered"]))
    elif disposition.verdict.shell:
        yield from ("", "It came as an empty shell that scripts would fill: `--set render.mode=auto` renders it.")
    if result["main_text"] is not None:
        yield from ("", *_text_lines(result["main_text"]))
    if records := result["records"]:
        yield from ("", f"{plural(len(records), 'record')}:", *(f"  {_json(record)}" for record in records))
    if result["links"] or disposition.links:
        visited = {result["url"], *(hop["url"] for hop in result["chain"])}
        yield from ("", *link_lines(disposition.links, disposition.verdict.dropped, visited))


def link_lines(links: Sequence[Links], dropped: Mapping[str, int], visited: Collection[str]) -> Iterator[str]:
    """Yields the links that would be queued. Those with a context or a body come first, since a processor made them."""
    noted = [(url, _note(each.template)) for each in links for url in each.urls]
    queued = sorted(((url, note) for url, note in noted if note or url not in visited), key=lambda link: not link[1])
    causes = ", ".join(f"{count:,} {cause}" for cause, count in dropped.items())
    yield f"{plural(len(queued), 'link')} would be queued{f' (dropped: {causes})' if causes else ''}{_end(queued)}"
    yield from (f"  {url}{note}" for url, note in queued[:MAX_LINKS_SHOWN])
    if len(queued) > MAX_LINKS_SHOWN:
        yield f"  and {len(queued) - MAX_LINKS_SHOWN:,} more"


def match_lines(selector: str, matches: Sequence[Match]) -> Iterator[str]:
    yield from ("", f"{selector} matches {plural(len(matches), 'element')}{_end(matches)}")
    for number, match in enumerate(matches, 1):
        yield f"{number:>4}  {_brief(match['text'])}".rstrip()
        yield f"      {_brief(match['html'])}"


def _request_lines(step: Step) -> Iterator[str]:
    response, result = step.disposition.response, step.result
    if response.rendered:
        return
    yield from (f"{hop.status} {hop.url}  redirected" for hop in response.hops)
    if response.exchange:
        yield f"{result['status'] or '---'} {result['url']}  {result['reason']}"


def _fields(result: ResultFields) -> dict[str, str | None]:
    later = " A crawl would try it again." if result["group"] == Group.RETRY_LATER else ""
    about = {name: value for name, value in (result["metadata"] or {}).items() if value}
    return {
        "url": result["url"],
        "result": f"{result['group']}, {result['reason']}",
        "detail": f"{result['detail'] or ''}{later}".strip(),
        "target": result["location"],
        "type": ", ".join(filter(None, (result["content_type"], result["charset"]))),
        "cut": "The body is not whole: see fetch.max_bytes." if result["truncated"] else None,
        "title": result["title"],
        "about": _brief(_json(about)) if about else None,
        "data": _json(result["data"]) if result["data"] else None,
    }


def _text_lines(text: str) -> Iterator[str]:
    lines = text.splitlines()
    yield f"The main text has {plural(len(text.split()), 'word')}{_end(lines)}"
    yield from (f"  {_cut(line)}".rstrip() for line in lines[:MAX_TEXT_LINES_SHOWN])
    if len(lines) > MAX_TEXT_LINES_SHOWN:
        yield f"  and {plural(len(lines) - MAX_TEXT_LINES_SHOWN, 'more line')}, which --json shows"


def _note(order: Order) -> str:
    post = f"  POST {_brief(order.post.body)}" if order.post else ""
    return post + ("" if order.context is None else f"  context {_brief(_json(order.context))}")


def _end(listed: Sequence[object]) -> str:
    return ":" if listed else "."


def _json(value: object) -> str:
    return msgspec.json.format(msgspec.json.encode(value), indent=0).decode()


def _brief(text: str) -> str:
    return _cut(" ".join(text.split()))


def _cut(line: str) -> str:
    return line if len(line) <= MAX_BRIEF_CHARACTERS else f"{line[:MAX_BRIEF_CHARACTERS]}..."
