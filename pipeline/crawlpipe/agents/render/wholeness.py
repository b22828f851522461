"""Judges whether a render has failed for want of a script or of data."""

from collections.abc import Sequence

from crawlpipe.model.rendering import MissedResource
from crawlpipe.model.urls import host_of
from crawlpipe.parsing.html.shells import MAX_TEXT, measure_page

MAX_PLACEHOLDER_TEXT = 60  # As in "Loading", or "Something went wrong".

_NEVER_TEXT = ("image", "media", "font", "frame", "popup", "beacon", "prefetch", "refresh")
_DENIED = "out_of_scope"  # By `scope.deny`, which says that pages can do without.
_WAIVER = "To do without, name that in scope.deny."


def may_hold_content(url: str, why: str, is_data: bool, page_host: str) -> bool:
    """Whether a missed request is more likely to be the page's own than a tracker's."""
    return why not in (*_NEVER_TEXT, _DENIED) and (is_data or host_of(url) == page_host)


def why_not_whole(markup: str, missed: Sequence[MissedResource], errors: Sequence[str], host: str) -> str | None:
    """Returns the `detail` of a page whose content is likely to be missing."""
    if own := next((each for each in missed if each.failed and host_of(each.url) == host), None):
        return f"It needs {own.url}, which ended as {own.why}. {_WAIVER}"
    if not (errors or any(each.why not in _NEVER_TEXT for each in missed)):
        return None
    page = measure_page(markup)
    for each in sorted(missed, key=lambda each: (not each.failed, not each.needed)):
        if (
            (each.failed and page.text < MAX_TEXT)
            or (each.needed and page.content < MAX_PLACEHOLDER_TEXT)
            or (each.why not in _NEVER_TEXT and not page.text)
        ):
            advice = "render.post=true sends it." if each.why == "post" else _WAIVER * bool(page.text)
            return f"It is still empty, and {each.url} ended as {each.why}. {advice}".rstrip()
    if errors and page.content < MAX_PLACEHOLDER_TEXT and not page.has_links:
        return f"It is still empty, and a script raised {errors[0]!a:.200}."
    return None
