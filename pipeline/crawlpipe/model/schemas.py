"""JSON Schemas of the public messages, derived from their types. All but a seed may gain fields, so they are open."""

from typing import Any

import msgspec

from crawlpipe.model.documents import DocumentFields
from crawlpipe.model.events import EVENTS, EventFields, FinishedFields, RejectionFields
from crawlpipe.model.result_fields import ResultFields
from crawlpipe.model.seeds import Seed

DIALECT = "https://json-schema.org/draft/2020-12/schema"
KINDS = ("seed", "result", "event", "rejection", "document")

Schema = dict[str, Any]


def schemas() -> dict[str, Schema]:
    seed = _inlined(Seed)
    seed["description"] += " A message may also be a bare URL, which is not JSON."
    bodies = seed, _inlined(ResultFields), _event(), _inlined(RejectionFields), _inlined(DocumentFields)
    by_kind = zip(KINDS, bodies, strict=True)
    return {kind: {"$schema": DIALECT, "title": f"crawlpipe {kind}"} | body for kind, body in by_kind}


def _event() -> Schema:
    schema = _inlined(EventFields)
    schema["properties"]["event"]["examples"] = list(EVENTS)
    return schema | {"if": {"properties": {"event": {"const": "finished"}}}, "then": _inlined(FinishedFields)}


def _inlined(kind: type) -> Schema:
    """Returns a type's schema with no `$ref`, so that it can be embedded, and shows no private class name."""
    (root,), parts = msgspec.json.schema_components([kind], ref_template="{name}")

    def expanded(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(expanded, node))
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            node = {key: value for key, value in parts[node["$ref"]].items() if key != "title"} | node
        return {key: expanded(value) for key, value in node.items() if key != "$ref"}

    return dict(expanded(root))
