"""Limits on the JSON that users attach to orders: a seed's `meta`, a link's `context`, and the body of a POST."""

from typing import Any

import msgspec

MAX_JSON_BYTES = 64 * 1024
MAX_JSON_DEPTH = 32


def encode_within_limits(name: str, value: Any) -> bytes:
    """Returns the JSON of a value made of plain lists and dicts. Raises ValueError if it is too deep or too large."""
    level = [value]
    for _ in range(MAX_JSON_DEPTH + 1):
        nested = (item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list))
        level = [child for children in nested for child in children]
    if level:
        raise ValueError(f"{name} is nested more than {MAX_JSON_DEPTH} deep")
    encoded = msgspec.json.encode(value)
    if len(encoded) > MAX_JSON_BYTES:
        raise ValueError(f"{name} is at most {MAX_JSON_BYTES} bytes when it is written again, not {len(encoded)}")
    return encoded
