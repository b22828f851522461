"""YAML as a tree of text. A key's type, and not YAML's guess, decides what `no` or `1e3` means."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import yaml

MAX_CONFIG_DEPTH = 16
MAX_CONFIG_VALUES = 200_000
MERGE_KEY = "<<"
TAGS = ("str", "seq", "map", "int", "float", "bool", "null")
NEEDS_QUOTES = "put a value that starts with one of * & ! % @ ` in quotes"
# PyYAML's own words may quote the text, and so a secret.
ADVICE = {
    "'\\t'": "YAML allows no tab here, so use spaces",
    "escape": "a backslash is special in double quotes, so use single quotes",
    "alias": NEEDS_QUOTES,
    "anchor": NEEDS_QUOTES,
    "tag": NEEDS_QUOTES,
    "cannot start any token": NEEDS_QUOTES,
    "single document": "a second YAML document starts here",
    "quoted scalar": "a quote is never closed",
    "flow": "a bracket is not closed, or an item in it needs quotes",
    "mapping values": "check the indentation, that the line above has ': ' after its key, and quote a value with ': '",
}


@dataclass(frozen=True)
class Node:
    """Text, a list, or a mapping as pairs, in which a key may repeat."""

    line: int
    text: str | None = None
    quoted: bool = False
    items: tuple["Node", ...] | None = None
    pairs: tuple[tuple["Node", "Node"], ...] | None = None


class NotYaml(ValueError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def parse_yaml(text: str) -> Node:
    import yaml

    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        raise _explained(error) from None
    except yaml.reader.ReaderError as error:
        raise NotYaml(text.count("\n", 0, error.position) + 1, "there is a control character here") from None
    except RecursionError:
        raise NotYaml(1, f"values are nested more than {MAX_CONFIG_DEPTH} deep") from None
    except (ValueError, OverflowError):
        raise NotYaml(1, "an escape or a directive holds a number that is out of range") from None
    return Node(1, "") if root is None else _Copier().copy(root, 0)


def _explained(error: "yaml.MarkedYAMLError") -> NotYaml:
    said = f"{error.context} {error.problem}"
    advice = next((advice for sign, advice in ADVICE.items() if sign in said), None)
    # These are noticed on a later line than the one to mend.
    began_earlier = any(sign in said for sign in ("quoted scalar", "simple key", "flow"))
    mark = (began_earlier and error.context_mark) or error.problem_mark
    return NotYaml(mark.line + 1 if mark else 1, advice or "this is not YAML's `key: value`, or is wrongly indented")


class _Copier:
    """Counts what it copies, since aliases can make a small file endless."""

    def __init__(self) -> None:
        self.count = 0

    def copy(self, node: "yaml.Node", depth: int) -> Node:
        line = node.start_mark.line + 1
        self.count += 1
        if depth > MAX_CONFIG_DEPTH or self.count > MAX_CONFIG_VALUES:
            raise NotYaml(line, f"values are nested more than {MAX_CONFIG_DEPTH} deep, or pass {MAX_CONFIG_VALUES}")
        if node.tag.removeprefix("tag:yaml.org,2002:") not in TAGS:
            raise NotYaml(line, NEEDS_QUOTES)
        if isinstance(node.value, str):
            return Node(line, node.value, quoted=bool(getattr(node, "style", None)))
        if getattr(node, "id", None) == "sequence":
            return Node(line, items=tuple(self.copy(item, depth + 1) for item in node.value))
        pairs = [(self.copy(key, depth + 1), self.copy(value, depth + 1)) for key, value in node.value]
        return Node(line, pairs=_merged(pairs))


def _merged(pairs: list[tuple[Node, Node]]) -> tuple[tuple[Node, Node], ...]:
    """A mapping's own keys beat those that `<<: *anchor` brings, and earlier anchors beat later ones."""
    merged = [(key, value) for key, value in pairs if key.text != MERGE_KEY]
    names = {key.text for key, _ in merged}
    for source in (each for key, value in pairs if key.text == MERGE_KEY for each in value.items or [value]):
        if source.pairs is None:
            raise NotYaml(source.line, f"{MERGE_KEY} takes a mapping")
        merged += [(key, value) for key, value in source.pairs if key.text not in names]
        names.update(key.text for key, _ in source.pairs)
    return tuple(merged)
