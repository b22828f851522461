"""The body of a POST."""

from collections.abc import Mapping
from hashlib import blake2b
from typing import Any
from urllib.parse import urlencode

from msgspec import Struct

from crawlpipe.model.user_json import MAX_JSON_BYTES, encode_within_limits

FORM_TYPE = "application/x-www-form-urlencoded"


class Post(Struct, frozen=True, gc=False):
    content_type: str
    body: str  # It is sent as UTF-8.

    @property
    def digest(self) -> str:
        """What tells two POSTs to one URL apart."""
        return blake2b(f"{self.content_type}\0{self.body}".encode(), digest_size=12).hexdigest()


def post_of(form: Any, json: Any) -> Post | None:
    """Returns the POST that a seed or a link asks for, if any. Raises ValueError, saying why, if it is unusable."""
    if form is not None and json is not None:
        raise ValueError("a POST has form or json, not both")
    if json is not None:
        return Post("application/json", encode_within_limits("json", json).decode())
    if form is None:
        return None
    if not isinstance(form, Mapping):
        raise ValueError(f"form is an object of names and values, not {form!r:.80}")
    body = urlencode([(name, text) for name, value in form.items() for text in _field_values(name, value)])
    if len(body) > MAX_JSON_BYTES:
        raise ValueError(f"form is at most {MAX_JSON_BYTES} bytes, not {len(body)}")
    return Post(FORM_TYPE, body)


def _field_values(name: str, value: Any) -> list[str]:
    """Returns what is sent for a field. A list repeats it, and null, as an attribute with no value gives, is empty."""
    values = value if isinstance(value, list) else [value]
    if any(isinstance(each, dict | list) for each in values):
        raise ValueError(f"the form field {name!r:.80} is text, a number or a list of those, not {value!r:.80}")
    return ["" if each is None else str(each).lower() if isinstance(each, bool) else str(each) for each in values]
