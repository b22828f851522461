"""The settings in a config file and in `--set` flags."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from crawlpipe.inputs.config.assignments import Assignment, file_assignments, flag_assignments
from crawlpipe.inputs.config.keys import Key, crawl_keys
from crawlpipe.inputs.config.values import is_list, items_of, read_value, says_none
from crawlpipe.inputs.config.yaml_tree import Node
from crawlpipe.model.errors import UsageError
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.worker_settings import Secret, WorkerSettings

SASL = ("mechanism", "username", "password")


@dataclass(frozen=True)
class Config:
    crawl: dict[str, Any]  # Only what the user gave, for `changed`. None clears a value.
    worker: WorkerSettings


def load_config(path: Path | None, assignments: Sequence[str] = ()) -> Config:
    """A file's settings, under those of `--set KEY=VALUE` flags. Raises UsageError."""
    in_file = _each_once(file_assignments(path)) if path else {}
    flags = _last_of_each(found for flag in assignments for found in flag_assignments(flag))
    given = [*(found for identity, found in in_file.items() if identity not in flags), *flags.values()]
    tree: dict[str, Any] = {}
    for found in given:
        with found.blamed():
            _put(tree, found.path, read_value(found.key, found.value, found.folder))
    crawl = {name: tree.pop(name) for name in crawl_keys().fields if name in tree}
    worker = msgspec.convert(_overlaid({}, tree), WorkerSettings, dec_hook=_as_secret)
    _check_together(worker, given)
    return Config(crawl, worker)


def apply_changes(settings: CrawlSettings, changes: Mapping[str, Any]) -> CrawlSettings:
    """Stored settings, with a `Config.crawl` laid over them."""
    try:
        return msgspec.convert(_overlaid(msgspec.to_builtins(settings), changes), CrawlSettings)
    except msgspec.ValidationError as error:
        raise UsageError(f"a setting is wrong: {error}") from None


def flatten(settings: CrawlSettings) -> dict[str, Any]:
    """What differs from the default, under the keys that `--set` takes."""
    return dict(_differences(crawl_keys(), "", msgspec.to_builtins(settings)))


def dump_worker(worker: WorkerSettings) -> bytes:
    """One line of JSON for a child process. It holds the secrets, so it belongs in a pipe."""
    return msgspec.json.encode(worker, enc_hook=str)


def load_worker(dumped: bytes) -> WorkerSettings:
    return msgspec.json.decode(dumped, type=WorkerSettings, dec_hook=_as_secret)


def _as_secret(_: type, text: str) -> Secret:
    return Secret(text)


def _identity(found: Assignment) -> tuple[str, ...]:
    """Header names are the same in any letter case."""
    return tuple(name.lower() for name in found.path)


def _each_once(given: Iterable[Assignment]) -> dict[tuple[str, ...], Assignment]:
    once: dict[tuple[str, ...], Assignment] = {}
    for found in given:
        if (first := once.setdefault(_identity(found), found)) is not found:
            raise found.error(f"this is already set on line {first.line}")
    return once


def _last_of_each(given: Iterable[Assignment]) -> dict[tuple[str, ...], Assignment]:
    """A later flag wins, but flags for one list add up."""
    last: dict[tuple[str, ...], Assignment] = {}
    for found in given:
        earlier = last.pop(_identity(found), None)
        if earlier and is_list(found.key) and not says_none(found.value):
            found = replace(found, value=Node(0, items=items_of(earlier.value) + items_of(found.value)))
        last[_identity(found)] = found
    return last


def _put(tree: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
    for name in path[:-1]:
        if tree.get(name) is None:
            tree[name] = {}
        tree = tree[name]
    tree[path[-1]] = value


def _overlaid(stored: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """None removes a value, and an entry that is left empty goes too."""
    changing = {name.lower() for name in changes}
    merged = {name: value for name, value in stored.items() if name.lower() not in changing}
    for name, change in changes.items():
        value = _overlaid(stored.get(name, {}), change) if isinstance(change, Mapping) else change
        if value is not None and value != {}:
            merged[name] = value
    return merged


def _check_together(worker: WorkerSettings, given: list[Assignment]) -> None:
    def refuse(path: tuple[str, ...], problem: str) -> UsageError:
        return next(found for found in reversed(given) if found.path[: len(path)] == path).error(problem)

    missing = [f"kafka.sasl.{name}" for name in SASL if getattr(worker.kafka.sasl, name) is None]
    if 0 < len(missing) < len(SASL):
        raise refuse(("kafka", "sasl"), f"SASL also needs {' and '.join(missing)}")
    if worker.kafka.tls.key_file and not worker.kafka.tls.cert_file:
        raise refuse(("kafka", "tls", "key_file"), "a key also needs kafka.tls.cert_file")
    for origin, own in worker.credentials.items():
        if sum(map(bool, (own.basic, own.bearer, "authorization" in map(str.lower, own.headers)))) > 1:
            raise refuse(("credentials", origin), "give only one of basic, bearer and an Authorization header")


def _differences(key: Key, label: str, value: Any) -> Iterator[tuple[str, Any]]:
    if not key.is_setting:
        for name, child in value.items():
            inner = f"{label}[{name}]" if key.entry and key.entry.fields else f"{label}.{name}".lstrip(".")
            yield from _differences(key.entry or key.fields[name], inner, child)
    elif is_list(key):
        yield from [(label, list(value))] if value else []
    elif value != key.default:
        yield label, value
