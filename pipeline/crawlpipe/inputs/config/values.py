"""Parses the spellings that msgspec does not know: `yes`, `010`, `2MiB`, `retry-later`, `${NAME}` and `file:`."""

import os
import re
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import inspect

from crawlpipe.inputs.config.assignments import Assignment
from crawlpipe.inputs.config.keys import LOGIN_FIELD, Key
from crawlpipe.inputs.config.validators import PATH_RULES, VALUE_RULES, existing_file, safe_repr, wrong_value
from crawlpipe.inputs.text_files import read_lines
from crawlpipe.model.errors import UsageError

MAX_SECRET_CHARS = 64 * 1024
BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
NUMBER = re.compile(r"([-+]?(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,2})?)\s*([a-z]*)")
SECONDS: dict[str, float] = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400}
BYTES: dict[str, float] = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
DURATIONS = (
    "politeness.delay",
    "politeness.max_hold",
    "retry.backoff",
    "retry.outage",
    "classify.timeout",
    "fetch.timeout",
    "refresh.every",
    "render.timeout",
    "hosts[HOST].delay",
)
SIZES = ("fetch.max_bytes", "kafka.max_message_bytes", "network.max_bytes_in_flight")
UNITS = {
    **dict.fromkeys(DURATIONS, (SECONDS, "a number of seconds, or a duration such as 500ms or 2m")),
    **dict.fromkeys(SIZES, (BYTES, "a number of bytes, or a size such as 5MiB or 1MB")),
}
PATTERN_LISTS = ("scope.deny",)  # A comma may be part of a regular expression.


def parse_value(assignment: Assignment) -> Any:
    """Returns the value as a builtin, or None to clear it. Raises a ValueError that holds no secret."""
    key, value = assignment.key, assignment.value
    folder = assignment.file.absolute().parent if assignment.file else Path.cwd()
    if key.name == "use" and (word := _all_or_none(assignment)):
        return None if word == "all" else []
    if key.name == "fetch.types" and not _list_items(assignment):  # No list means any type.
        return None
    if isinstance(key.type, inspect.VarTupleType):
        return [_scalar(key, key.type.item_type, text, folder) for text in _list_items(assignment)]
    if assignment.says_none and key.clearable:
        return None
    if not isinstance(value, str):
        raise ValueError("expected one value, not a list or keys; quote it if it starts with a bracket")
    if assignment.says_none and key.name == "scope.max_depth" and value:
        return getattr(key.type, "le", None)
    return _scalar(key, key.type, value.strip(), folder)


def _all_or_none(assignment: Assignment) -> str | None:
    """Returns the word that `use` is given in place of names. A null clears the setting, and so means `all`."""
    if assignment.says_none:
        return "none" if str(assignment.value).lower() == "none" else "all"
    return items[0] if (items := _list_items(assignment)) in (["all"], ["none"]) else None


def _list_items(assignment: Assignment) -> list[str]:
    texts = [item for item in assignment.items if isinstance(item, str)]
    if len(texts) < len(assignment.items):
        raise ValueError("expected a list of text; quote an item that holds brackets or ': '")
    if assignment.key.name not in PATTERN_LISTS:
        return [part.strip() for text in texts for part in re.split("[,\n]", text) if part.strip()]
    return [text.strip("\n") for text in texts]


def _scalar(key: Key, kind: inspect.Type | None, text: str, folder: Path) -> Any:
    match kind:
        case inspect.BoolType():
            return _choice(BOOLEANS, text, "true or false")
        case inspect.IntType() | inspect.FloatType():
            return _number(key, text)
        case inspect.LiteralType(values):
            return _choice({str(value): value for value in values}, text)
        case inspect.EnumType(members):
            return _choice({member.value: member.value for member in members}, text)
        case inspect.CustomType():
            if key.name == LOGIN_FIELD and text.startswith("$") and text[1:] in os.environ:
                raise ValueError("write an environment variable with braces, as ${NAME}")
            text = _secret(text, folder)
    return _text(key, text, folder)


def _choice(choices: dict[str, Any], text: str, expected: str = "") -> Any:
    for word, value in choices.items():
        if word.lower().replace("-", "_") == text.lower().replace("-", "_"):
            return value
    raise wrong_value(expected or f"one of {', '.join(choices)}", text)


def _number(key: Key, text: str) -> float:
    """Returns the number in seconds or bytes, if it has a unit. A size is rounded down to whole bytes."""
    units, expected = UNITS.get(key.name, ({}, "a number such as 1000"))
    match = NUMBER.fullmatch(text.lower()) if len(text) < 50 else None
    if not match or (match[2] and match[2] not in units):
        raise wrong_value(expected, text)
    exact = Decimal(match[1]) * Decimal(str(units.get(match[2], 1)))
    is_count = isinstance(key.type, inspect.IntType)
    if is_count and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError(f"{safe_repr(text)} could be thousands or a fraction: write it without the point")
    return int(exact) if is_count and (match[2] or exact == int(exact)) else float(exact)


def _text(key: Key, text: str, folder: Path) -> str:
    if not text and not key.name.endswith("headers.NAME"):
        raise ValueError("the value is empty")
    if re.search(r"[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", text):
        raise ValueError("the value holds a line break, a control character or a byte that is not text")
    return PATH_RULES[key.name](text, folder) if key.name in PATH_RULES else VALUE_RULES.get(key.name, str)(text)


def _secret(text: str, folder: Path) -> str:
    """Returns the file's text for `file:PATH`, and else the text with each `${NAME}` filled in."""
    if text.startswith("file:"):
        try:
            secret = "\n".join(islice(read_lines(existing_file(text.removeprefix("file:").strip(), folder)), 10))
        except (UsageError, ValueError):
            raise ValueError("the file that it names cannot be read as text") from None
    else:
        secret = re.sub(r"\$\{([A-Za-z_]\w*)\}", _environment_value, text)
    if len(secret) > MAX_SECRET_CHARS:
        raise ValueError(f"a secret is at most {MAX_SECRET_CHARS} characters")
    return secret.strip()


def _environment_value(match: re.Match[str]) -> str:
    if not (value := os.environ.get(match[1])):
        raise ValueError(f"the environment variable {match[1]} is not set")
    return value
