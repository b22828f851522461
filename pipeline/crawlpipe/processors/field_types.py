"""The types of the fields that a processor may set. Subclasses become built-in types, which a message can carry."""

import operator
from collections.abc import Callable
from typing import Any

import orjson


def checked(name: str, value: object) -> object:
    """Returns the value as the field holds it. Raises TypeError if it does not fit."""
    expected, convert = _FIELDS[name]
    try:
        return convert(value)
    except (TypeError, ValueError, OverflowError):
        raise TypeError(f"{name} is {expected}, not {value!r:.80}") from None


def plain_json(name: str, value: object) -> Any:
    """Returns a copy of the value, made of JSON's own types. Raises TypeError, naming the cause, if there is none."""
    try:
        return orjson.loads(orjson.dumps(value, option=orjson.OPT_NON_STR_KEYS))
    except TypeError as error:
        raise TypeError(f"{name} is no JSON: {error}") from None


def _text(value: Any) -> str:
    return str.encode(value).decode()


def _optional_text(value: Any) -> str | None:
    return None if value is None else _text(value)


def _status(value: Any) -> int:
    if isinstance(value, bool) or not 0 <= (status := int(operator.index(value))) <= 999:
        raise ValueError
    return status


def _flag(value: Any) -> bool:
    if value not in (True, False, None):
        raise ValueError
    return bool(value)


def _number(value: Any) -> float:
    if isinstance(value, str | bytes):
        raise TypeError
    return float(value)


def _texts(value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        raise TypeError
    return tuple(map(_text, value))


def _dict(value: Any) -> object:
    if not isinstance(value, dict):
        raise TypeError
    return value


_FIELDS: dict[str, tuple[str, Callable[[Any], object]]] = {
    "body": ("bytes", lambda value: bytes(memoryview(value))),
    "canonical": ("a string or None", _optional_text),
    "chain": ("a tuple of strings", _texts),
    "content_type": ("a string or None", _optional_text),
    "data": ("a dict", _dict),
    "headers": ("a dict", lambda value: value),  # Any mapping will do. It is checked once all processors have run.
    "location": ("a string", _text),
    "nofollow": ("true or false", bool),  # It is not written anywhere, so any truth value will do.
    "noindex": ("true or false", _flag),
    "priority": ("a number", _number),
    "status": ("a whole number up to 999", _status),
    "title": ("a string or None", _optional_text),
    "truncated": ("true or false", _flag),
    "url": ("a string", _text),
}
