"""Matches a query's parameters to `scope.ignore_parameters`."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache
from urllib.parse import unquote

TRACKING = "tracking"
# Stored keys rest on this list, so a crawl that has begun would fetch some pages again if it changed.
TRACKING_PARAMETERS = (
    *("utm_*", "_ga", "_gl", "dclid", "gad_campaignid", "gad_source", "gbraid", "gclid", "gclsrc", "srsltid", "wbraid"),
    *("fbclid", "igshid", "li_fat_id", "msclkid", "ttclid", "twclid", "yclid", "mc_cid", "mc_eid", "mkt_tok"),
    *("__hsfp", "__hssc", "__hstc", "_hsenc", "_hsmi", "hsctatracking"),
    *("mtm_*", "pk_campaign", "pk_content", "pk_keyword", "pk_kwd", "pk_medium", "pk_source"),
)


@lru_cache(256)
def parameter_matcher(names: tuple[str, ...]) -> Callable[[str], object]:
    """Returns a test of a `name=value`. Only the usual tracking parameters match in any letter case."""
    patterns = [f"(?i:{_any_of(TRACKING_PARAMETERS)})" if name == TRACKING else _any_of([name]) for name in names]
    matches = re.compile("|".join(patterns), re.DOTALL | re.ASCII).fullmatch
    return lambda parameter: matches(unquote(parameter.partition("=")[0]))


def _any_of(names: Iterable[str]) -> str:
    return "|".join(re.escape(unquote(name.removesuffix("*"))) + ".*" * name.endswith("*") for name in names)
