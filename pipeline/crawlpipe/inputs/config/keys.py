"""The keys that a user can set, read from the two settings structs."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from msgspec import NODEFAULT, inspect

from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.worker_settings import WorkerSettings

LOGIN_FIELD = "credentials[ORIGIN].login.fields.NAME"
PLACEHOLDERS = {"groups": "REASON", "hosts": "HOST", "credentials": "ORIGIN", "topics": "TOPIC"}


@dataclass(frozen=True)
class Key:
    """A section (which has fields), a map (which has entries) or a setting."""

    name: str  # As the manual has it: `hosts[HOST].delay`.
    type: inspect.Type | None
    fields: dict[str, "Key"]
    entry: "Key | None" = None
    clearable: bool = False  # Whether `none` removes its value.
    default: Any = None
    description: str = ""

    @property
    def is_setting(self) -> bool:
        return not self.fields and self.entry is None

    @property
    def is_list(self) -> bool:
        return isinstance(self.type, inspect.VarTupleType)

    def settings(self) -> Iterator["Key"]:
        if self.is_setting:
            yield self
        for child in [self.entry] if self.entry else self.fields.values():
            yield from child.settings()


def key_label(path: tuple[str, ...]) -> str:
    """Returns a path as `--set` takes it: `hosts[a.example].delay`."""
    if len(path) > 1 and path[0] in ("hosts", "credentials"):
        path = (f"{path[0]}[{path[1]}]", *path[2:])
    return ".".join(path)


def nearest_key(section: Key, unknown: str) -> str | None:
    """Returns the key that an unknown name likeliest means: a misspelt one, or a setting of another section."""
    first, last = unknown.partition(".")[0], unknown.rpartition(".")[2]
    names = [key.name for key in ALL_KEYS.settings()]
    full = f"{section.name}.{unknown}".lstrip(".")
    if namesakes := [name for name in names if name.endswith(f".{last}")]:
        return difflib.get_close_matches(full, namesakes, 1, 0)[0] if section.name or first != last else namesakes[0]
    if first == last and (close := difflib.get_close_matches(first, section.fields, 1)):
        return section.fields[close[0]].name
    by_ending = {name.rpartition(".")[2]: name for name in reversed(names)}
    close = difflib.get_close_matches(full, names, 1, 0.75) or difflib.get_close_matches(last, by_ending, 1)
    return by_ending.get(close[0], close[0]) if close else None


def _key(
    path: tuple[str, ...], kind: inspect.Type, default: Any = None, description: str = "", clearable: bool = False
) -> Key:
    fields, entry = {}, None
    match kind:
        case inspect.Metadata():
            description = (kind.extra_json_schema or {}).get("description", description)
            return _key(path, kind.type, default, description, clearable)
        case inspect.UnionType():
            return _key(path, kind.types[0], default, description, kind.includes_none)
        case inspect.StructType():
            fields = {field.name: _key((*path, field.name), field.type, field.default) for field in kind.fields}
        case inspect.DictType():
            clearable = True
            entry = _key((*path, PLACEHOLDERS.get(path[-1], "NAME")), kind.value_type, None, description, clearable)
    return Key(key_label(path), kind, fields, entry, clearable, None if default is NODEFAULT else default, description)


CRAWL_KEYS = _key((), inspect.type_info(CrawlSettings))
WORKER_KEYS = _key((), inspect.type_info(WorkerSettings))
_SECTIONS_OF_BOTH = {
    name: replace(key, fields=key.fields | WORKER_KEYS.fields[name].fields)
    for name, key in CRAWL_KEYS.fields.items()
    if name in WORKER_KEYS.fields
}
ALL_KEYS = Key("", None, CRAWL_KEYS.fields | WORKER_KEYS.fields | _SECTIONS_OF_BOTH)


def is_crawl_setting(path: tuple[str, ...]) -> bool:
    """Whether a known key is stored with a crawl, and is not a worker's own."""
    if path[0] in _SECTIONS_OF_BOTH and len(path) > 1:
        return path[1] in CRAWL_KEYS.fields[path[0]].fields
    return path[0] in CRAWL_KEYS.fields
