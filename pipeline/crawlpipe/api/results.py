"""A result as a Python object."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, Self, get_type_hints

import msgspec

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.model.groups import Group
from crawlpipe.model.result_fields import EarlierFields, MetadataFields, RenderedFields, ResultFields, SourceFields
from crawlpipe.parsing.link_resolver import Link


class Hop(str):
    """A URL in a redirect series. It is the string that the JSON holds, with its neighbours as attributes."""

    status: int | None
    priority: float
    last: "Hop | None"
    referer: "Hop | None"
    referent: "Hop | None"

    @property
    def url(self) -> str:
        return str(self)


@dataclass(frozen=True, kw_only=True, repr=False)
class Result:
    """The record of one try. Each field of the JSON is an attribute, and one that does not apply is None."""

    id: str
    crawl: str
    url: str
    method: str = "GET"
    request_digest: str | None = None
    purpose: str = "page"
    group: Group
    reason: str
    detail: str | None = None
    processor: str = ""
    rule: str = ""
    status: int | None = None
    attempt: int = 0
    exhausted: bool = False
    retry_at: str | None = None
    prerequisite: str | None = None
    seed: str = ""
    seed_id: str | int | None = None
    answers_seed: bool = False
    meta: Any = None
    context: Any = None
    via: str | None = None
    depth: int = 0
    priority: float = 1.0
    location: str | None = None
    chain: list[Hop] = field(default_factory=list)
    last: Hop | None = None
    referer: Hop | None = None
    referent: Hop | None = None
    earlier: EarlierFields | None = None
    fetched_at: str | None = None
    elapsed_seconds: float | None = None
    address: str | None = None
    headers: list[tuple[str, str]] | None = None
    rendered: RenderedFields | None = None
    source: SourceFields | None = None
    content_type: str | None = None
    charset: str | None = None
    truncated: bool = False
    digest: str | None = None
    title: str | None = None
    canonical: str | None = None
    noindex: bool | None = None
    main_text: str | None = None
    text_digest: str | None = None
    metadata: MetadataFields | None = None
    data: dict[str, Any] | None = None
    records: list[dict[str, Any]] | None = None
    links: list[Link] | None = None
    body: str | None = None
    body_base64: str | None = None
    _json: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def parse(cls, value: bytes | bytearray | memoryview | str | Mapping[str, Any]) -> Self:
        """Parses a message's value, a line of an export, or the dict that either decodes to.

        Fields that this release does not know are kept for `to_dict`. Raises CrawlpipeError if it is not a result.
        """
        try:
            decoded = _decode(value)
            checked = msgspec.convert(decoded, _result_struct())
        except (msgspec.ValidationError, ValueError, RecursionError) as error:
            raise CrawlpipeError(f"This is not a result: {error}.") from None
        known = {name: getattr(checked, name) for name in _NAMES if name in decoded}
        if links := known.get("links"):
            known["links"] = [Link(each["url"], each["kind"], each.get("text"), each.get("rel")) for each in links]
        return cls(**known | _hops_of(known), _json=decoded)

    def header(self, name: str) -> str | None:
        """Returns the first response header of this name, in any letter case."""
        return next((value for key, value in self.headers or () if key.lower() == name.lower()), None)

    def to_dict(self) -> dict[str, Any]:
        """Returns the JSON object that it was parsed from, as a row for a data frame."""
        return dict(self._json)

    def __hash__(self) -> int:
        return hash((self.id, self.group, self.attempt))

    def __repr__(self) -> str:
        return f"<Result {self.group} {self.reason!r} {self.url!r}>"


_NAMES = [each.name for each in fields(Result) if not each.name.startswith("_")]
_REQUIRED = ("id", "crawl", "url", "group", "reason")


@cache
def _result_struct() -> type[msgspec.Struct]:
    """Returns a struct that validates a result. Most fields are optional, since older releases wrote fewer."""
    hints = get_type_hints(ResultFields).items()
    described = [(name, hint) if name in _REQUIRED else (name, hint, None) for name, hint in hints]
    return msgspec.defstruct("Result", described, kw_only=True)


def _decode(value: object) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if not isinstance(value, bytes | bytearray | memoryview | str):
        hint = ": pass the message's value" if hasattr(value, "value") else ""
        raise CrawlpipeError(f"A result is read from bytes, text or a dict, not from {type(value).__name__}{hint}.")
    return msgspec.json.decode(value)


def _hops_of(known: Mapping[str, Any]) -> dict[str, Any]:
    own = {"url": known["url"], "status": known.get("status"), "priority": known.get("priority", 1.0)}
    steps = [*known.get("chain", ()), own]
    hops = [Hop(step["url"]) for step in steps]
    for number, (hop, step) in enumerate(zip(hops, steps, strict=True)):
        hop.status, hop.priority = step["status"], step["priority"]
        hop.last, hop.referer = (hops[number - 1], hops[0]) if number else (None, None)
        hop.referent = hops[-1] if known.get("referent") else None
    *chain, end = hops
    return {"chain": chain, "last": end.last, "referer": end.referer, "referent": end.referent}
