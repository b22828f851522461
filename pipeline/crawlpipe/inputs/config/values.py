"""Text, read as the type that its key has."""

import os
import re
from collections.abc import Mapping
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec import inspect

from crawlpipe.inputs.config.keys import Key
from crawlpipe.inputs.config.validators import PATH_RULES, VALUE_RULES, existing_file, shown
from crawlpipe.inputs.config.yaml_tree import Node
from crawlpipe.inputs.text_files import read_lines
from crawlpipe.model.errors import UsageError

MAX_SECRET_CHARS = 64 * 1024
NONE_WORDS = ("", "~", "null", "none")
BOOLEANS = dict.fromkeys(("true", "yes", "on", "1"), True) | dict.fromkeys(("false", "no", "off", "0"), False)
NUMBER = re.compile(r"([-+]?(?:\d+(?:_\d+)*(?:\.\d*)?|\.\d+)(?:e[-+]?\d{1,2})?)\s*([a-z]*)")
SECONDS: dict[str, Decimal | int] = {
    "ms": Decimal("0.001"),
    "s": 1,
    "sec": 1,
    "m": 60,
    "min": 60,
    "h": 3600,
    "d": 86_400,
}
BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "kib": 2**10, "mib": 2**20, "gib": 2**30}
DURATION = (SECONDS, "a number of seconds, or a duration such as 500ms or 2m")
SIZE = (BYTES, "a number of bytes, or a size such as 5MiB or 1MB")
UNITS: dict[str, tuple[Mapping[str, Decimal | int], str]] = {
    "politeness.delay": DURATION,
    "politeness.max_hold": DURATION,
    "retry.backoff": DURATION,
    "fetch.timeout": DURATION,
    "hosts[HOST].delay": DURATION,
    "fetch.max_bytes": SIZE,
    "kafka.max_message_bytes": SIZE,
}
LISTS_WITH_COMMAS = ("scope.allow", "network.allow", "network.nameservers", "processors")
ENVIRONMENT_NAME = re.compile(r"\$\{([A-Za-z_]\w*)\}")


def read_value(key: Key, node: Node, folder: Path) -> Any:
    """A builtin that the key's type accepts, or None to clear it. A ValueError says why not, and holds no secret."""
    if is_list(key):
        return [_text(key, item, folder) for item in _items(key, node)]
    if says_none(node) and (key.optional or key.entry):
        return None
    if node.text is None:
        raise ValueError("expected one value, not a list or keys; quote it if it starts with a bracket")
    if says_none(node) and key.name == "scope.max_depth" and node.text:
        return getattr(key.type, "le", None)
    return _scalar(key, node.text.strip(), folder)


def is_list(key: Key) -> bool:
    return isinstance(key.type, inspect.VarTupleType)


def says_none(node: Node) -> bool:
    return node.text is not None and not node.quoted and node.text.lower() in NONE_WORDS


def items_of(node: Node) -> tuple[Node, ...]:
    """One value stands for a list of one."""
    if says_none(node):
        return ()
    return (node,) if node.items is None else node.items


def _items(key: Key, node: Node) -> list[str]:
    items = items_of(node)
    texts = [item.text for item in items if item.text is not None]
    if len(texts) < len(items):
        raise ValueError("expected a list of text; quote an item that holds brackets or ': '")
    if key.name in LISTS_WITH_COMMAS:
        return [part.strip() for text in texts for part in re.split("[,\n]", text) if part.strip()]
    return [text.strip("\n") for text in texts]


def _scalar(key: Key, text: str, folder: Path) -> Any:
    match key.type:
        case inspect.BoolType():
            return _choice(BOOLEANS, text, "true or false")
        case inspect.IntType() | inspect.FloatType() as kind:
            return _within(kind, _number(key, text), text)
        case inspect.LiteralType(values):
            return _choice({str(value): value for value in values}, text)
        case inspect.EnumType(members):
            return _choice({member.value: member.value for member in members}, text)
        case inspect.CustomType():
            return _text(key, _secret(text, folder), folder)
        case _:
            return _text(key, text, folder)


def _choice(choices: dict[str, Any], text: str, expected: str = "") -> Any:
    for word, value in choices.items():
        if word.lower().replace("-", "_") == text.lower().replace("-", "_"):
            return value
    raise ValueError(f"expected {expected or 'one of ' + ', '.join(choices)}, not {shown(text)}")


def _number(key: Key, text: str) -> Decimal:
    units, expected = UNITS.get(key.name, ({}, "a number such as 1000"))
    match = NUMBER.fullmatch(text.lower()) if len(text) < 50 else None
    if not match or (match[2] and match[2] not in units):
        raise ValueError(f"expected {expected}, not {shown(text)}")
    if isinstance(key.type, inspect.IntType) and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        raise ValueError(f"{shown(text)} could be thousands or a fraction: write it without the point")
    return Decimal(match[1]) * units.get(match[2], 1)


def _within(kind: inspect.IntType | inspect.FloatType, exact: Decimal, text: str) -> float:
    whole = isinstance(kind, inspect.IntType)
    if whole and exact != int(exact) and not text[-1].isalpha():
        raise ValueError(f"expected a whole number, not {shown(text)}")
    number = int(exact) if whole else float(exact)
    if kind.ge is not None and number < kind.ge:
        raise ValueError(f"expected at least {kind.ge}, not {shown(text)}")
    if kind.gt is not None and number <= kind.gt:
        raise ValueError(f"expected more than {kind.gt}, not {shown(text)}")
    if number > (most := 2**63 - 1 if kind.le is None else kind.le):
        raise ValueError(f"expected at most {most}, not {shown(text)}")
    return number


def _text(key: Key, text: str, folder: Path) -> str:
    if not text and not key.name.endswith("headers.NAME"):
        raise ValueError("the value is empty")
    if re.search(r"[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]", text):
        raise ValueError("the value holds a line break, a control character or a byte that is not text")
    if key.name in PATH_RULES:
        return PATH_RULES[key.name](text, folder)
    return VALUE_RULES.get(key.name, str)(text)


def _secret(text: str, folder: Path) -> str:
    if text.startswith("file:"):
        secret = _secret_in_file(text.removeprefix("file:").strip(), folder)
    else:
        secret = ENVIRONMENT_NAME.sub(_environment_value, text)
    if len(secret) > MAX_SECRET_CHARS:
        raise ValueError(f"a secret is at most {MAX_SECRET_CHARS} characters")
    return secret.strip()


def _secret_in_file(name: str, folder: Path) -> str:
    try:
        return "\n".join(islice(read_lines(existing_file(name, folder)), 10))
    except (UsageError, ValueError):
        raise ValueError("the file that it names cannot be read as text") from None


def _environment_value(match: re.Match[str]) -> str:
    if not (value := os.environ.get(match[1])):
        raise ValueError(f"the environment variable {match[1]} is not set")
    return value
