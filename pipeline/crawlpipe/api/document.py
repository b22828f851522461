"""A document, or its removal, as a Python object."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from crawlpipe.model.documents import Change
from crawlpipe.model.result_fields import MetadataFields


@dataclass(frozen=True, kw_only=True, repr=False)
class Document:
    """One page's text. Each field of the JSON is an attribute. A removal has only `crawl`, `url` and `change`."""

    crawl: str
    url: str
    change: Change
    title: str | None = None
    main_text: str | None = None
    text_digest: str | None = None
    metadata: MetadataFields | None = None
    content_type: str | None = None
    aliases: list[str] = field(default_factory=list)
    meta: Any = None
    fetched_at: str | None = None
    _json: Mapping[str, Any] = field(default_factory=dict, compare=False)

    @classmethod
    def _of(cls, row: Mapping[str, Any]) -> Self:
        return cls(**{each.name: row[each.name] for each in fields(cls) if each.name in row}, _json=row)

    def to_dict(self) -> dict[str, Any]:
        """Returns the JSON object that an export would write."""
        return dict(self._json)

    def __hash__(self) -> int:
        return hash((self.crawl, self.url, self.text_digest))

    def __repr__(self) -> str:
        return f"<Document {self.change} {self.url!r}>"
