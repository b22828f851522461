"""A config file or a `--set` flag, taken apart into one assignment for each setting."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from crawlpipe.inputs.config.keys import Key, all_keys, nearest_key
from crawlpipe.inputs.config.validators import ENTRY_RULES
from crawlpipe.inputs.config.values import is_list, says_none
from crawlpipe.inputs.config.yaml_tree import Node, NotYaml, parse_yaml
from crawlpipe.inputs.text_files import MAX_LINE_CHARS, file_label, read_lines
from crawlpipe.model.errors import UsageError

MAX_CONFIG_CHARS = MAX_LINE_CHARS
MAX_KEY_CHARS = 1000
FLAG = "--set"
ODD_SPACE = re.compile(r"(?<=:)[\t\xa0]+|(?<=^-)[\t\xa0]+|(?<!\t)\t+(?=#)")
BRACKETED = re.compile(r"\[((?:[^\[\]]|\[[^\[\]]*\])*)\]\.?(.*)", re.DOTALL)  # An IPv6 origin has brackets too.


@dataclass(frozen=True)
class Assignment:
    source: str  # A file's name, or the flag.
    folder: Path  # Where relative paths start.
    line: int
    value: Node
    key: Key
    path: tuple[str, ...] = ()
    label: str = ""  # The key with its entries' names: `hosts[a.example].delay`.

    def error(self, problem: str) -> UsageError:
        place = FLAG if self.source == FLAG else f"{self.source}, line {self.line}"
        return UsageError(": ".join(filter(None, (place, self.label, problem))))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.error(str(error)) from None


def file_assignments(path: Path) -> Iterator[Assignment]:
    name = file_label(str(path))
    try:
        document = parse_yaml(_contents(path))
    except NotYaml as error:
        raise UsageError(f"{name}, line {error.line}: {error}") from None
    return _expanded(Assignment(name, path.absolute().parent, document.line, document, all_keys()))


def flag_assignments(flag: str) -> Iterator[Assignment]:
    name, equals, text = (part.strip() for part in flag.partition("="))
    root = Assignment(FLAG, Path.cwd(), 0, Node(0, text), all_keys())
    if not equals or not name:
        raise root.error(f"write {_word(name) or 'KEY'}=VALUE")
    found = _descended(root, name)
    return _expanded(replace(found, value=_flag_value(found.key, text)))


def _contents(path: Path) -> str:
    lines, size = [], 0
    for line in read_lines(str(path)):
        size += len(line) + 1
        if size > MAX_CONFIG_CHARS:
            raise UsageError(f"{path}: a config file is at most {MAX_CONFIG_CHARS} characters")
        lines.append(_with_plain_spaces(line))
    return "\n".join(lines)


def _with_plain_spaces(line: str) -> str:
    """PyYAML takes neither a web page's no-break spaces nor, where YAML allows them, tabs."""
    content = line.lstrip(" \xa0")
    indent = " " * (len(line) - len(content))
    return indent + ODD_SPACE.sub(" ", content.rstrip(" \t\xa0"))


def _flag_value(key: Key, text: str) -> Node:
    """A flag's value is plain text, unless it is quoted, or is the list or mapping that its key takes."""
    brackets = "[]" if is_list(key) else "" if key.is_setting else "{}"
    if len(text) > 1 and text[0] + text[-1] in (brackets, '""', "''"):
        with suppress(NotYaml):
            return parse_yaml(text)
    return Node(0, text)


def _expanded(found: Assignment) -> Iterator[Assignment]:
    key, value = found.key, found.value
    if key.is_setting or (found.path and value.text and says_none(value) and (key.optional or key.entry)):
        yield found
    elif value.pairs is not None:
        for name, child in value.pairs:
            yield from _expanded(_descended(replace(found, line=name.line, value=child), (name.text or "").strip()))
    elif value.text not in ("", "~", "null"):
        example = next(key.settings()).name
        raise found.error(f"expected keys with values, such as `{example}: VALUE`")


def _descended(found: Assignment, name: str) -> Assignment:
    """Follows a key, however dotted or bracketed, from where `found` stands."""
    if not name or len(name) > MAX_KEY_CHARS:
        raise found.error(f"a key is a name of 1 to {MAX_KEY_CHARS} characters")
    while name:
        if found.key.is_setting:
            raise found.error("this is a setting, and has no keys under it")
        found, name = _entry(found, found.key.entry, name) if found.key.entry else _field(found, name)
    return found


def _field(found: Assignment, dotted: str) -> tuple[Assignment, str]:
    first = re.split(r"[.\[]", dotted)[0]
    name = first.lower().replace("-", "_")
    if name not in found.key.fields:
        nearest = nearest_key(found.key, _word(dotted).lower().replace("-", "_"))
        hint = f"did you mean {nearest}?" if nearest else f"the keys here are {', '.join(found.key.fields)}"
        raise replace(found, label=f"{found.label}.{_word(dotted)}".lstrip(".")).error(f"unknown key; {hint}")
    label = f"{found.label}.{name}".lstrip(".")
    child = replace(found, key=found.key.fields[name], path=(*found.path, name), label=label)
    return child, dotted[len(first) :].removeprefix(".")


def _entry(found: Assignment, entry: Key, dotted: str) -> tuple[Assignment, str]:
    """An entry's name may hold dots: without brackets, it runs up to a field of the entry."""
    match = BRACKETED.fullmatch(dotted)
    if not match and entry.fields and found.value.text is not None:
        match = re.fullmatch(rf"(.+)\.((?:{'|'.join(entry.fields)})(?:[.\[].*)?)", dotted)
    written, rest = match.groups() if match else (dotted, "")
    with found.blamed():
        name = ENTRY_RULES.get(found.key.name, str)(written.strip(" '\""))
    label = f"{found.label}[{name}]" if entry.fields else f"{found.label}.{name}"
    return replace(found, key=entry, path=(*found.path, name), label=label), rest


def _word(text: str) -> str:
    """The start of a mistyped key. What follows may be its value, and secret."""
    return re.split(r"[^\w.-]", text[:100])[0]
