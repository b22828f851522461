"""The keys that a user can set, read from the two settings structs."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from msgspec import NODEFAULT, inspect

from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.worker_settings import WorkerSettings

ENTRY_NAMES = {
    "groups": ".REASON",
    "hosts": "[HOST]",
    "credentials": "[ORIGIN]",
    "fetch.headers": ".NAME",
    "credentials[ORIGIN].headers": ".NAME",
    "kafka.topics": ".TOPIC",
}


@dataclass(frozen=True)
class Key:
    """A section (which has fields), a map (which has entries) or a setting."""

    name: str  # As the manual has it: `hosts[HOST].delay`.
    type: inspect.Type | None
    fields: dict[str, "Key"]
    entry: "Key | None" = None
    optional: bool = False
    default: Any = None
    description: str = ""

    @property
    def is_setting(self) -> bool:
        return not self.fields and self.entry is None

    def settings(self) -> Iterator["Key"]:
        if self.is_setting:
            yield self
        for child in [self.entry] if self.entry else self.fields.values():
            yield from child.settings()


@cache
def crawl_keys() -> Key:
    return _key("", inspect.type_info(CrawlSettings))


@cache
def worker_keys() -> Key:
    return _key("", inspect.type_info(WorkerSettings))


@cache
def all_keys() -> Key:
    return Key("", None, crawl_keys().fields | worker_keys().fields)


def nearest_key(section: Key, unknown: str) -> str | None:
    """The likeliest meaning of an unknown name in a section: a misspelling, or a setting of another section."""
    first, last = unknown.partition(".")[0], unknown.rpartition(".")[2]
    names = [key.name for key in all_keys().settings()]
    full = f"{section.name}.{unknown}".lstrip(".")
    if namesakes := [name for name in names if name.endswith(f".{last}")]:
        return difflib.get_close_matches(full, namesakes, 1, 0)[0] if section.name or first != last else namesakes[0]
    if first == last and (close := difflib.get_close_matches(first, section.fields, 1)):
        return section.fields[close[0]].name
    by_ending = {re.sub(r".*\.", "", name): name for name in reversed(names)}
    close = difflib.get_close_matches(full, names, 1, 0.75) or difflib.get_close_matches(last, by_ending, 1)
    return by_ending.get(close[0], close[0]) if close else None


def _key(name: str, annotated: inspect.Type, default: Any = None, description: str = "") -> Key:
    kind, optional = annotated, False
    while isinstance(kind, inspect.Metadata | inspect.UnionType):
        if isinstance(kind, inspect.Metadata):
            description = (kind.extra_json_schema or {}).get("description", description)
            kind = kind.type
        else:
            optional, kind = kind.includes_none, kind.types[0]
    fields = kind.fields if isinstance(kind, inspect.StructType) else ()
    children = {field.name: _key(f"{name}.{field.name}".lstrip("."), field.type, field.default) for field in fields}
    entry = None
    if isinstance(kind, inspect.DictType):
        entry = replace(_key(name + ENTRY_NAMES.get(name, ".NAME"), kind.value_type, None, description), optional=True)
    return Key(name, kind, children, entry, optional, None if default is NODEFAULT else default, description)
