"""The links, anchors and command lines in a page of the manual."""

import itertools
import re
import shlex
from collections import Counter
from pathlib import PurePath

import click
from markdown_it import MarkdownIt

from crawlpipe.cli.main import crawlpipe
from crawlpipe.inputs.config.assignments import flag_assignments

SHELLS = ("", "sh", "bash", "shell", "console")

parse = MarkdownIt("commonmark").enable("table").parse


def links(text):
    for block in parse(text):
        for token in (block, *(block.children or ())):
            if token.type in ("link_open", "image"):
                yield token.attrs.get("href") or token.attrs["src"]
            elif token.type in ("html_block", "html_inline"):
                yield from re.findall(r'(?:href|src)="([^"]+)"', token.content)


def anchors(text):
    """As GitHub derives them from the headings."""
    seen = Counter()
    for opening, inline in itertools.pairwise(parse(text)):
        if opening.type == "heading_open":
            slug = re.sub(r"[^\w -]", "", "".join(each.content for each in inline.children).lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def code_blocks(text, languages):
    return [each.content for each in parse(text) if each.type in ("fence", "code_block") and each.info in languages]


def invocations(script):
    """The arguments of each `crawlpipe` in some lines of shell."""
    for line in script.replace("\\\n", " ").split("\n"):
        if not re.search(r"(?:^|[\s/])crawlpipe ", line):
            continue
        lexer = shlex.shlex(re.sub(r"\s\d?>+&?\s*\S+|\s<\s*\S+", "", line), posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        for _, words in itertools.groupby(lexer, lambda word: bool(word) and set(word) <= set("|&;()")):
            words = list(itertools.dropwhile(lambda word: re.match(r"\$$|\w+=", word), words))
            if words and PurePath(words[0]).name == "crawlpipe":
                yield words[1:]


def check_invocation(arguments, command=crawlpipe):
    """Parses the flags, their values and the keys of settings, and runs nothing. Raises if any is wrong."""
    if not {"--help", "-h", "--version"}.isdisjoint(arguments):
        return
    while isinstance(command, click.Group):
        name, *arguments = arguments
        command = command.get_command(click.Context(command), name)
        if command is None:
            raise click.UsageError(f"There is no command {name}.")
    given, surplus, _ = command.make_parser(context := click.Context(command)).parse_args(list(arguments))
    if surplus:
        raise click.UsageError(f"Surplus arguments: {surplus}.")
    for parameter in command.params:
        _check_value(parameter, given.get(parameter.name), context)


def _check_value(parameter, value, context):
    texts = [each for each in (value if isinstance(value, list | tuple) else [value]) if isinstance(each, str)]
    if parameter.required and not texts:
        raise click.MissingParameter(param=parameter)
    for text in texts:
        if parameter.name == "assignments":
            list(flag_assignments(text))
        elif "$" not in text and not isinstance(parameter.type, click.Path | click.File):
            parameter.type.convert(text, parameter, context)
