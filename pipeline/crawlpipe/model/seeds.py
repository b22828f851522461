"""A seed: what a user produces."""

import re
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from crawlpipe.model.posts import post_of
from crawlpipe.model.schema_registry import without_schema_prefix
from crawlpipe.model.settings import Depth, ScopeMode, about
from crawlpipe.model.user_json import encode_within_limits

DEFAULT_CRAWL = "default"
CRAWL_NAME = r"^\w[\w.:@+-]{0,127}$"
MAX_SEED_BYTES = 64 * 1024


class Seed(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A URL to crawl. What is left out comes from the crawl's settings."""

    url: Annotated[str, about("Where to start.")]
    crawl: Annotated[str | None, about("The crawl's name. Default: `default`.")] = None
    id: Annotated[str | int | None, about("A seed that repeats both `id` and `url` is dropped.")] = None
    priority: Annotated[Annotated[float, Meta(ge=0, le=1e9)] | None, about("Higher goes first. Default: 1.0.")] = None
    max_depth: Annotated[Depth | None, about("Replaces `scope.max_depth`.")] = None
    scope: Annotated[ScopeMode | None, about("Replaces `scope.mode`.")] = None
    refetch: Annotated[bool, about("Fetch the URL even if this crawl has done so.")] = False
    every: Annotated[Annotated[float, Meta(ge=1, le=1e9)] | None, about("Repeat it this many seconds apart.")] = None
    meta: Annotated[Any, about("Comes back on every result that descends from the seed.")] = None
    form: Annotated[dict[str, Any] | None, about("POST these form fields. A list repeats a field.")] = None
    json: Annotated[Any, about("POST this as JSON.")] = None
    template: Annotated[str | None, about("If the crawl is new, it begins with this crawl's settings.")] = None


def seed_crawl(seed: Seed) -> str:
    """Returns the name of the crawl that the seed belongs to."""
    return seed.crawl or DEFAULT_CRAWL


def parse_seed(message: bytes) -> Seed:
    """Returns the seed in a message: a bare URL, or JSON. Raises ValueError, saying why, if there is none."""
    message = without_schema_prefix(message, MAX_SEED_BYTES)
    if len(message) > MAX_SEED_BYTES:
        raise ValueError(f"a seed is at most {MAX_SEED_BYTES} bytes, and this has {len(message)}")
    text = message.decode("utf-8-sig").strip()
    if not text:
        raise ValueError("the message is empty")
    if text[0] not in '{["':
        return Seed(text)
    try:
        # Not strict, since a data frame writes a depth as 1.0, and a template as "1".
        seed = msgspec.json.decode(text, type=Seed | str, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"not a JSON seed: {error}") from None
    return Seed(seed) if isinstance(seed, str) else _validate(seed)


def check_crawl_name(name: str) -> str:
    if not re.fullmatch(CRAWL_NAME, name):
        raise ValueError(f"{name[:200]!r} is no crawl name: use up to 128 letters, digits and any of _ . : @ + -")
    return name


def _validate(seed: Seed) -> Seed:
    for name in (seed.crawl, seed.template):
        if name is not None:
            check_crawl_name(name)
    encode_within_limits("meta", seed.meta)  # 1e15 is written out in full.
    post_of(seed.form, seed.json)
    return seed
