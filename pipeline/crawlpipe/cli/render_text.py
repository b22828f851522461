"""Formats what a render loaded and missed as lines of text."""

from collections.abc import Iterator, Sequence

from crawlpipe.model.display_text import format_duration, plural
from crawlpipe.model.result_fields import RenderedFields

MAX_MISSED_SHOWN = 30


def render_lines(rendered: RenderedFields, loaded: Sequence[str] = ()) -> Iterator[str]:
    missed, took = rendered["missed"], format_duration(rendered["seconds"])
    yield f"Rendered in {took}: {plural(rendered['resources'], 'resource')} loaded, {len(missed):,} missed."
    yield from (f"  loaded  {url}" for url in loaded)
    yield from (f"  missed  {each['url']}  {each['why']}" for each in missed[:MAX_MISSED_SHOWN])
    if len(missed) > MAX_MISSED_SHOWN:
        yield f"  and {len(missed) - MAX_MISSED_SHOWN:,} more, which --json shows"
