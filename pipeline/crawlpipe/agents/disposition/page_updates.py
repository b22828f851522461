"""Works out what a visit shows of its page: that it has text, is gone, or is unchanged, or else nothing for certain."""

import re

from crawlpipe.agents.disposition.decision import Decision
from crawlpipe.agents.disposition.fill_result_fields import Findings
from crawlpipe.model.document_updates import PageText, PageUpdate
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import rfc3339
from crawlpipe.model.orders import Purpose, Role
from crawlpipe.model.responses import Response
from crawlpipe.model.seen_keys import seen_key
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.urls import origin_of

MAX_CAPTION_CHARACTERS = 1000

_PICTURE_URL = re.compile(r"\.(?:png|jpe?g|gif|svg|webp)$", re.IGNORECASE)  # As of a wiki's page about an upload.
_GONE = {"http_404", "http_410", "robots_disallowed", "unwanted_type"}
_PERMANENT = (301, 308)
_LOGIN_URL = re.compile(r"(?<![a-z])(?:log|sign)[-_]?(?:in|on)(?![a-z-])", re.IGNORECASE)


def is_gone(response: Response, decision: Decision, findings: Findings, settings: CrawlSettings) -> bool:
    """Whether the site, or the crawl's own scope, says that there is no such page."""
    if decision.reason in _GONE or (decision.reason == "out_of_scope" and not response.requested):
        return True
    if not (findings.location and response.exchange and decision.reason in ("redirected", "out_of_scope")):
        return False
    return _is_move(response.order.url, response.exchange.status, findings.location, settings)


def has_no_document(url: str, decision: Decision, findings: Findings) -> bool:
    """Whether a page was read whole, and is not to be indexed, has no text, or only frames a picture."""
    content, text = findings.content, findings.content["main_text"]
    is_whole = decision.group is Group.SUCCESSFUL and not content["truncated"]
    is_frame = text is not None and len(text) < MAX_CAPTION_CHARACTERS and _PICTURE_URL.search(url)
    return is_whole and bool(content["noindex"] or text == "" or is_frame)


def page_update(
    response: Response, decision: Decision, findings: Findings, settings: CrawlSettings
) -> PageUpdate | None:
    """Returns what the documents agent is to be told, if anything."""
    order = response.order
    is_own_page = order.purpose is Purpose.PAGE and order.role not in (Role.ASSET, Role.OUTLINK)
    if not (is_own_page and decision.group.final) or order.request_digest:
        return None
    names = order.crawl, seen_key(order.url, settings.scope), order.url, order.host
    when = (order.incarnation, response.turn.pass_number), response.at
    path = order.lineage, order.depth
    if is_gone(response, decision, findings, settings) or has_no_document(order.url, decision, findings):
        return PageUpdate(*names, *when, "gone", *path, None, findings.looks_like_login)
    if decision.reason == "not_modified":
        return PageUpdate(*names, *when, "unchanged", *path)
    if decision.group is Group.SUCCESSFUL and (text := _text(response, findings, settings)):
        return PageUpdate(*names, *when, "read", *path, text, findings.looks_like_login)
    return None


def _is_move(url: str, status: int | None, target: str, settings: CrawlSettings) -> bool:
    """Whether a redirect is permanent, as an immediate refresh is too, and leads to another page that is no login."""
    is_permanent = status in _PERMANENT or (status or 0) < 300
    is_login = _LOGIN_URL.search(target, len(origin_of(target))) and not _LOGIN_URL.search(url, len(origin_of(url)))
    return is_permanent and not is_login and seen_key(url, settings.scope) != seen_key(target, settings.scope)


def _text(response: Response, findings: Findings, settings: CrawlSettings) -> PageText | None:
    content = findings.content
    if content["truncated"] or not (content["main_text"] and content["text_digest"] and response.exchange):
        return None
    return PageText(
        content["main_text"],
        content["text_digest"],
        content["title"],
        content["canonical"] and seen_key(content["canonical"], settings.scope),
        content["metadata"],
        content["content_type"],
        rfc3339(response.exchange.began),
    )
