"""Chooses the type of a Parquet column: the plainest that holds each of its JSON values exactly."""

from collections.abc import Sequence
from typing import Any

import msgspec

_NULLABLE_DTYPES = {"int64": "Int64", "bool": "boolean"}
_KINDS_BY_TYPE = {  # The first that has all of a column's kinds wins. Without one, the values become text.
    "string": {"str"},
    "bool": {"bool"},
    "int64": {"int", "long"},
    "float64": {"int", "float"},
}


class ColumnType:
    """The type of the values that were added so far."""

    def __init__(self) -> None:
        self._kinds: set[str] = set()
        self._has_gaps = False

    def add(self, value: Any) -> None:
        if value is None:
            self._has_gaps = True
        else:
            self._kinds.add(_kind(value))

    @property
    def arrow_type(self) -> str:
        return next((name for name, kinds in _KINDS_BY_TYPE.items() if self._kinds <= kinds), "string")

    @property
    def nullable_dtype(self) -> str | None:
        """The type that pandas must be told, since its default cannot hold the column's gaps."""
        return _NULLABLE_DTYPES.get(self.arrow_type) if self._has_gaps else None

    def convert(self, values: Sequence[Any]) -> Sequence[Any]:
        """Returns the values as the column holds them. Text is quoted only beside lists or objects, so all parse."""
        if self.arrow_type != "string":
            return values
        unchanged = type(None) if "nested" in self._kinds else (type(None), str)
        return [each if isinstance(each, unchanged) else msgspec.json.encode(each).decode() for each in values]


def _kind(value: Any) -> str:
    match value:
        case str():
            return "str"
        case bool():
            return "bool"
        case float():
            return "float"
        case int():  # A float holds an `int` exactly, but not a `long`.
            return "int" if abs(value) <= 2**53 else "long" if -(2**63) <= value < 2**63 else "huge"
    return "nested"
