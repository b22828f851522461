"""Loads the settings in a config file and in `--set` flags, and applies them to a crawl's stored settings."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from crawlpipe.inputs.config.assignments import Assignment, file_assignments, flag_assignments
from crawlpipe.inputs.config.keys import CRAWL_KEYS, LOGIN_FIELD, Key, is_crawl_setting, key_label
from crawlpipe.inputs.config.validators import sasl_problem, wrong_value
from crawlpipe.inputs.config.values import parse_value
from crawlpipe.model.errors import UsageError
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.urls import host_of
from crawlpipe.model.worker_settings import Secret, WorkerSettings

BOUND_WORDS = {">=": "at least", ">": "more than", "<=": "at most"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Config:
    crawl: dict[str, Any]  # Only what the user gave, for `apply_changes`. None clears a value.
    worker: WorkerSettings
    given_keys: frozenset[str] = field(default=frozenset(), compare=False)  # Also those that were set to `none`.


def load_config(path: Path | None, assignments: Sequence[str] = ()) -> Config:
    """Returns a file's settings, overridden by `--set KEY=VALUE` flags. Raises UsageError."""
    given = _assignments_in_force(path, assignments)
    crawl, own = dict[str, Any](), dict[str, Any]()
    for assignment in given:
        if assignment.key.name == LOGIN_FIELD and assignment.file and assignment.value == "":
            raise _without_field_name(assignment).error("a field has no value; quote a value that holds a comma")
        try:
            value = parse_value(assignment)
            _validate(assignment, value)
        except ValueError as error:
            raise assignment.error(str(error)) from None
        _put(crawl if is_crawl_setting(assignment.path) else own, assignment.path, value)
    worker = msgspec.convert(_overlay({}, own), WorkerSettings, dec_hook=_as_secret)
    for conflict, problem in _conflicts(worker):
        last = next(each for each in reversed(given) if each.path[: len(conflict)] == conflict)
        raise _without_field_name(last).error(problem)
    _warn_of_browser_name(crawl.get("fetch", {}).get("user_agent") or "")
    return Config(crawl, worker, frozenset(each.label for each in given))


def apply_changes(settings: CrawlSettings, changes: Mapping[str, Any]) -> CrawlSettings:
    """Returns the settings with the changes in a `Config.crawl`."""
    try:
        return msgspec.convert(_overlay(msgspec.to_builtins(settings), changes), CrawlSettings)
    except msgspec.ValidationError as error:
        raise UsageError(f"a setting is wrong: {error}") from None


def flatten(settings: CrawlSettings) -> dict[str, Any]:
    """Returns what differs from the default, under the keys that `--set` takes."""
    return dict(_non_defaults(CRAWL_KEYS, (), msgspec.to_builtins(settings)))


def dump_worker(worker: WorkerSettings) -> bytes:
    """Returns one line of JSON for a child process. It holds the secrets, so it belongs in a pipe."""
    return msgspec.json.encode(worker, enc_hook=str)


def load_worker(dumped: bytes) -> WorkerSettings:
    return msgspec.json.decode(dumped, type=WorkerSettings, dec_hook=_as_secret)


def _warn_of_browser_name(user_agent: str) -> None:
    """Warns of an agent that begins as a browser's does, since robots.txt is matched to its first word."""
    if user_agent.lstrip().lower().startswith("mozilla/"):
        own = re.search(r"compatible; *(?!MSIE)([\w-]+)", user_agent)
        log.warning(
            "robots.txt knows this fetch.user_agent as `mozilla`, so rules for your crawler's own name are not obeyed. "
            "Put that name first, as in `%s/1.0 (Mozilla/5.0 compatible)`.",
            own[1] if own else "MyBot",
        )


def _as_secret(_: type, text: str) -> Secret:
    return Secret(text)


def _assignments_in_force(path: Path | None, flags: Iterable[str]) -> list[Assignment]:
    """Returns one assignment for each key. Flags beat the file and earlier flags, but flags for one list add up."""
    by_label: dict[str, Assignment] = {}  # In lower case, since a header's name is the same in any case.
    for assignment in file_assignments(path) if path else ():
        if (first := by_label.setdefault(assignment.label.lower(), assignment)) is not assignment:
            raise assignment.error(f"this is already set on line {first.line}")
    for assignment in (each for flag in flags for each in flag_assignments(flag)):
        earlier = by_label.pop(assignment.label.lower(), None)
        if earlier and not earlier.file and assignment.key.is_list and not assignment.says_none:
            assignment = replace(assignment, value=earlier.items + assignment.items)
        by_label[assignment.label.lower()] = assignment
    return list(by_label.values())


def _without_field_name(assignment: Assignment) -> Assignment:
    """Keeps a login field's name out of an error: after a slip in the YAML, it may be part of the password."""
    return replace(assignment, path=assignment.path[:-1]) if assignment.key.name == LOGIN_FIELD else assignment


def _validate(assignment: Assignment, value: Any) -> None:
    """Has msgspec check one value against its struct. Given all at once, it would name no line and no map entry."""
    struct = CrawlSettings if is_crawl_setting(assignment.path) else WorkerSettings
    text = str(assignment.value).strip()
    try:
        msgspec.convert(_overlay({}, _put({}, assignment.path, value)), struct, dec_hook=_as_secret)
    except msgspec.ValidationError as error:  # Once parsed, only a number can fail, so no secret is shown.
        bound = re.search(r"([<>]=?) ([\d.]+)", str(error))
        expected = f"{BOUND_WORDS[bound[1]]} {bound[2].removesuffix('.0')}" if bound else "a whole number"
        raise wrong_value(expected, text) from None
    if isinstance(value, int) and value > sys.maxsize:
        raise wrong_value(f"at most {sys.maxsize}", text)


def _put(tree: dict[str, Any], path: tuple[str, ...], value: Any) -> dict[str, Any]:
    """Sets a value in nested dicts, and returns the outermost."""
    name, rest = path[0], path[1:]
    tree[name] = _put(tree.get(name) or {}, rest, value) if rest else value
    return tree


def _overlay(stored: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the stored values with the changes. None removes a value, and an entry that is left empty goes too."""
    changing = {name.lower() for name in changes}
    merged = {name: value for name, value in stored.items() if name.lower() not in changing}
    for name, change in changes.items():
        value = _overlay(stored.get(name, {}), change) if isinstance(change, Mapping) else change
        if value is not None and value != {}:
            merged[name] = value
    return merged


def _conflicts(worker: WorkerSettings) -> Iterator[tuple[tuple[str, ...], str]]:
    """Yields the path and the problem of settings that are each valid, but not together."""
    if problem := sasl_problem(worker.kafka.sasl):
        yield ("kafka", "sasl"), problem
    if worker.kafka.tls.key_file and not worker.kafka.tls.cert_file:
        yield ("kafka", "tls", "key_file"), "a key also needs kafka.tls.cert_file"
    for origin, own in worker.credentials.items():
        if sum(map(bool, (own.basic, own.bearer, "authorization" in map(str.lower, own.headers)))) > 1:
            yield ("credentials", origin), "give only one of basic, bearer and an Authorization header"
        if own.login and not (own.login.url and own.login.fields):
            yield ("credentials", origin, "login"), f"a login also needs login.{'fields' if own.login.url else 'url'}"
        elif own.login and host_of(own.login.url) != (host := host_of(f"{origin}/")):
            yield ("credentials", origin, "login", "url"), f"the login must be on the origin's host, {host}"


def _non_defaults(key: Key, path: tuple[str, ...], value: Any) -> Iterator[tuple[str, Any]]:
    if not key.is_setting:
        for name, child in value.items():
            yield from _non_defaults(key.entry or key.fields[name], (*path, name), child)
    elif value != key.default:
        yield key_label(path), list(value) if key.is_list else value
