"""The fields of a result that come from the body."""

from base64 import b64encode
from hashlib import sha256

from crawlpipe.model.result_fields import ContentFields, LinkFields
from crawlpipe.processors.arguments import Page


def content_of(page: Page) -> ContentFields:
    read = not (page._exchange.fault or page._exchange.unread)
    shown = read and page._settings.output.body
    textual = page.charset is not None or not page.body
    return {
        "content_type": page.content_type,
        "charset": page.charset if read else None,
        "truncated": page.truncated,
        "digest": f"sha256:{sha256(page.body).hexdigest()}" if read else None,
        "title": page.title,
        "canonical": page.canonical,
        "noindex": None if page._exchange.fault else page.noindex,
        "data": page.data or None,
        "links": _links(page) if read else None,
        "body": page.text if shown and textual else None,
        "body_base64": b64encode(page.body).decode() if shown and not textual else None,
    }


def _links(page: Page) -> list[LinkFields]:
    if page._settings.output.link_text:
        return [{"url": url, "kind": kind, "text": text, "rel": rel} for url, kind, text, rel in page._links]
    return [{"url": url, "kind": kind} for url, kind, _, _ in page._links]
