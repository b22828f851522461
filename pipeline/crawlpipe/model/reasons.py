"""Which group a reason falls in. The frontier never reads this table."""

import re
from collections.abc import Mapping

from crawlpipe.model.groups import Group

BUILT_IN_REASONS: Mapping[Group, tuple[str, ...]] = {
    Group.SUCCESSFUL: ("http_2xx",),
    Group.DISREGARD: (
        "redirected",
        "already_seen",
        "not_modified",
        "out_of_scope",
        "unwanted_type",
        "robots_disallowed",
        "blocked_address",
        "blocked_host",
        "over_budget",
        "cancelled",
        "robots_read",
        "sitemap_read",
    ),
    Group.RETRY_IMMEDIATELY: ("http_408", "connection_lost"),
    Group.RETRY_AFTER_PREREQUISITE: ("robots_needed", "origin_down", "render_needed"),
    Group.RETRY_LATER: (
        "http_429",
        "http_500",
        "http_502",
        "http_503",
        "http_504",
        "http_520",  # 520 to 524 are a CDN's: its origin failed, refused it or was too slow.
        "http_521",
        "http_522",
        "http_523",
        "http_524",
        "timeout",
        "connect_error",
        "dns_error",
        "incomplete_body",
        "processor_missing",
    ),
    Group.FAILURE: (
        "invalid_url",
        "no_such_host",
        "tls_error",
        "bad_response",
        "bad_encoding",
        "missing_location",
        "invalid_location",
        "redirect_loop",
        "too_many_redirects",
        "robots_unreachable",
        "host_unreachable",
        "prerequisite_failed",
        "processor_error",
        "too_complex",
        "login_refused",
        "login_failed",
        "render_failed",
    ),
}
DEFAULT_GROUPS = {reason: group for group, reasons in BUILT_IN_REASONS.items() for reason in reasons}

_STATUS = re.compile(r"(http_\d)\d\d")


def matching_key(reason: str, table: Mapping[str, Group]) -> str | None:
    """Returns the key of `table` that covers a reason: the reason itself, or else its class, such as `http_4xx`."""
    if reason in table:
        return reason
    status = _STATUS.fullmatch(reason)
    return f"{status[1]}xx" if status and f"{status[1]}xx" in table else None


def default_group(reason: str) -> Group:
    """Returns a reason's built-in group, or failure if it has none."""
    key = matching_key(reason, DEFAULT_GROUPS)
    return DEFAULT_GROUPS[key] if key else Group.FAILURE
