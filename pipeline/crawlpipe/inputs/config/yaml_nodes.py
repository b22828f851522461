"""Parses a config file into PyYAML's nodes. Scalars stay text, so that a key's type decides what `no` means."""

import itertools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from crawlpipe.inputs.text_files import MAX_LINE_CHARS, read_lines
from crawlpipe.model.errors import UsageError

if TYPE_CHECKING:
    import yaml

MAX_CONFIG_CHARS = MAX_LINE_CHARS
MAX_CONFIG_DEPTH = 16
MAX_CONFIG_VALUES = 200_000
TAGS = ("str", "seq", "map", "int", "float", "bool", "null")
ODD_SPACE = re.compile(r"(?<=:)[\t\xa0]+|(?<=^-)[\t\xa0]+|(?<!\t)\t+(?=#)")
NEEDS_QUOTES = "put a value that starts with one of * & ! % @ ` in quotes"
# Shown in place of PyYAML's message, which may quote the text, and so a secret.
ADVICE = {
    "'\\t'": "YAML allows no tab here, so use spaces",
    "escape": "a backslash is special in double quotes, so use single quotes",
    **dict.fromkeys(("alias", "anchor", "tag", "cannot start any token"), NEEDS_QUOTES),
    "single document": "a second YAML document starts here",
    "quoted scalar": "a quote is never closed",
    "flow": "a bracket is not closed, or an item in it needs quotes",
    "mapping values": "check the indentation, that the line above has ': ' after its key, and quote a value with ': '",
}

RawValue: TypeAlias = "str | list[RawValue] | yaml.Node"  # A mapping stays a node, for the lines of its keys.


class Quoted(str):
    """Text that was written in quotes, so that `'none'` is the word itself."""


class YamlError(ValueError):
    def __init__(self, line_index: int, problem: str) -> None:
        super().__init__(f"line {line_index + 1}: {problem}")


def read_yaml_text(source: str) -> str:
    """Returns a file's text, with spaces for the no-break spaces and the tabs that PyYAML refuses."""
    lines, size = [], 0
    for line in read_lines(source):
        size += len(line) + 1
        if size > MAX_CONFIG_CHARS:
            raise UsageError(f"{source}: a config file is at most {MAX_CONFIG_CHARS} characters")
        content = line.lstrip(" \xa0")
        lines.append(" " * (len(line) - len(content)) + ODD_SPACE.sub(" ", content.rstrip(" \t\xa0")))
    return "\n".join(lines)


def parse_yaml(text: str) -> tuple[int, RawValue]:
    """Returns the line on which the document starts, and its value. Raises YamlError."""
    import yaml

    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _with_advice(error) from None
    except yaml.reader.ReaderError as error:
        raise YamlError(text.count("\n", 0, error.position), "there is a control character here") from None
    except RecursionError:
        raise YamlError(0, f"values are nested more than {MAX_CONFIG_DEPTH} deep") from None
    except (ValueError, OverflowError):
        raise YamlError(0, "an escape or a directive holds a number that is out of range") from None
    if root is None:
        return 1, ""
    _check_and_merge(root, 0, itertools.count(1))
    return root.start_mark.line + 1, _raw_value(root)


def mapping_items(mapping: "yaml.Node") -> Iterator[tuple[int, str, RawValue]]:
    """Yields each key's line, name and value. A name may repeat, and is empty if the key is not text."""
    for key, node in mapping.value:
        yield key.start_mark.line + 1, _name(key), _raw_value(node)


def _name(key: "yaml.Node") -> str:
    return key.value if isinstance(key.value, str) else ""


def _raw_value(node: Any) -> RawValue:
    if node.id == "scalar":
        return Quoted(node.value) if node.style else str(node.value)
    return [_raw_value(item) for item in node.value] if node.id == "sequence" else node


def _with_advice(error: "yaml.MarkedYAMLError") -> YamlError:
    message = f"{error.context} {error.problem}"
    advice = next((advice for sign, advice in ADVICE.items() if sign in message), None)
    # PyYAML notices these on a later line than the one to fix.
    began_earlier = any(sign in message for sign in ("quoted scalar", "simple key", "flow"))
    mark = (began_earlier and error.context_mark) or error.problem_mark
    return YamlError(mark.line if mark else 0, advice or "this is not YAML's `key: value`, or is wrongly indented")


def _check_and_merge(node: Any, depth: int, counter: Iterator[int]) -> None:
    """Checks tags and limits, and applies `<<`. Each use of an alias counts, as they can make a small file endless."""
    line = node.start_mark.line
    if depth > MAX_CONFIG_DEPTH or next(counter) > MAX_CONFIG_VALUES:
        raise YamlError(line, f"values are nested more than {MAX_CONFIG_DEPTH} deep, or pass {MAX_CONFIG_VALUES}")
    if node.tag.removeprefix("tag:yaml.org,2002:") not in TAGS:
        raise YamlError(line, NEEDS_QUOTES)
    if node.id != "scalar":
        for child in node.value if node.id == "sequence" else itertools.chain(*node.value):
            _check_and_merge(child, depth + 1, counter)
    if node.id == "mapping":
        _merge(node)


def _merge(mapping: "yaml.Node") -> None:
    """Replaces `<<: *anchor` by the anchor's keys. The mapping's own keys win, and then the earlier anchors."""
    merges = [node for key, node in mapping.value if key.value == "<<"]
    mapping.value = [(key, node) for key, node in mapping.value if key.value != "<<"]
    names = {_name(key) for key, _ in mapping.value}
    for source in (each for node in merges for each in (node.id == "sequence" and node.value) or [node]):
        if source.id != "mapping":
            raise YamlError(source.start_mark.line, "<< takes a mapping")
        mapping.value += [(key, node) for key, node in source.value if _name(key) not in names]
        names.update(_name(key) for key, _ in source.value)
