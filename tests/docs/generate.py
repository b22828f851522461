"""Writes the manual's reference tables from the code: python -m tests.docs.generate

A page asks for one with `<!-- generated: NAME -->` and `<!-- end -->`, each on a line of its own.
"""

import inspect
import re
from pathlib import Path

import click

import crawlpipe
from crawlpipe import testing
from crawlpipe.inputs.config.keys import CRAWL_KEYS, WORKER_KEYS
from crawlpipe.model.events import EVENTS
from crawlpipe.model.reasons import BUILT_IN_REASONS, default_group
from crawlpipe.model.schemas import schemas
from tests.support.reflection import commands, json_type

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^(<!-- generated: (\S+) -->)\n.*?^(<!-- end -->)$", re.DOTALL | re.MULTILINE)
COMMON_FLAGS = ("--broker", "--data", "--prefix", "--config")


def pages():
    return [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def table(heads, rows):
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in (heads, *rows)]
    return "\n".join([f"| {lines[0]} |", "|---" * len(heads) + "|", *(f"| {line} |" for line in lines[1:])])


def settings(keys):
    def default(value):
        text = str(value).lower() if isinstance(value, bool) else str(value).replace(crawlpipe.__version__, "VERSION")
        return "" if value in (None, ()) else f"`{text}`"

    rows = [(f"`{key.name}`", default(key.default), key.description) for key in keys.settings()]
    return table(("Key", "Default", "Meaning"), rows)


def fields(schema):
    rows = [(f"`{name}`", json_type(each), each["description"]) for name, each in schema["properties"].items()]
    return table(("Field", "Type", "Meaning"), rows)


def reasons():
    names = {group: [f"`{reason}`" for reason in BUILT_IN_REASONS[group]] for group in crawlpipe.Group}
    names[default_group("http_404")].insert(0, "any other `http_*`")
    return table(("Group", "Reasons"), [(f"`{group}`", ", ".join(each)) for group, each in names.items()])


def python_names():
    named = [(name, getattr(crawlpipe, name)) for name in crawlpipe.__all__ if name != "__version__"]
    named += [(f"testing.{name}", getattr(testing, name)) for name in testing.__all__]
    summaries = {crawlpipe.Link: "A link: `url`, `kind`, and with `output.link_text` also `text` and `rel`."}
    rows = [(f"`{name}`", summaries.get(each) or inspect.getdoc(each).split("\n")[0]) for name, each in named]
    return table(("Name", "Meaning"), rows)


def flags(command, wanted):
    options = [each for each in command.params if isinstance(each, click.Option) and wanted(each) and not each.hidden]
    context = click.Context(command)
    rows = [
        (f"`{each.get_help_record(context)[0]}`", each.help or "", f"`{each.envvar}`" if each.envvar else "")
        for each in options
    ]
    width = 3 if any(twin for _, _, twin in rows) else 2
    return table(("Flag", "Meaning", "Environment")[:width], [row[:width] for row in rows]) if rows else ""


def help_parts(command):
    """Its paragraphs of prose, and those that click leaves unwrapped."""
    paragraphs = inspect.cleandoc(command.help or "").split("\n\n")
    kept = [each.removeprefix("\b\n") for each in paragraphs if each.startswith("\b")]
    return [" ".join(each.split()) for each in paragraphs if not each.startswith("\b")], kept


def command_section(name, command):
    prose, kept = help_parts(command)
    usage = " ".join(["crawlpipe", name, *command.collect_usage_pieces(click.Context(command))])
    examples = [inspect.cleandoc(each[each.index("\n") :]) for each in kept if each.startswith("Example")]
    parts = [
        f"### {name}",
        f"`{usage}`",
        *prose,
        *(f"```text\n{each}\n```" for each in kept if not each.startswith("Example")),
        flags(command, lambda option: option.opts[0] not in COMMON_FLAGS),
        *(f"```sh\n{each}\n```" for each in examples),
    ]
    return "\n\n".join(filter(None, parts))


def command_list():
    rows = [(f"[`{name}`](#{name})", help_parts(each)[0][0]) for name, each in commands() if " " not in name]
    return table(("Command", "Does"), rows)


TABLES = {
    "command-list": command_list,
    "commands": lambda: "\n\n".join(command_section(*each) for each in commands()),
    "common-flags": lambda: flags(dict(commands())["crawl"], lambda option: option.opts[0] in COMMON_FLAGS),
    "crawl-settings": lambda: settings(CRAWL_KEYS),
    "worker-settings": lambda: settings(WORKER_KEYS),
    "seed-fields": lambda: fields(schemas()["seed"]),
    "result-fields": lambda: fields(schemas()["result"]),
    "event-fields": lambda: fields(schemas()["event"]),
    "finished-fields": lambda: fields(schemas()["event"]["then"]),
    "rejection-fields": lambda: fields(schemas()["rejection"]),
    "document-fields": lambda: fields(schemas()["document"]),
    "events": lambda: table(("Event", "Meaning"), [(f"`{name}`", text) for name, text in EVENTS.items()]),
    "python-names": python_names,
    "reasons": reasons,
}


def regenerated(text):
    fresh, count = BLOCK.subn(lambda found: f"{found[1]}\n{TABLES[found[2]]()}\n{found[3]}", text)
    if count != text.count("<!-- generated:"):
        raise ValueError("each `<!-- generated: NAME -->` needs its own `<!-- end -->`, on a later line")
    return fresh


def main():
    for page in pages():
        text = page.read_text()
        if (fresh := regenerated(text)) != text:
            page.write_text(fresh)
            print(f"Rewrote {page.relative_to(ROOT)}")


if __name__ == "__main__":
    main()
