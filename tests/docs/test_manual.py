import ast
import inspect
import re
from urllib.parse import unquote, urlsplit

import click
import pytest

import crawlpipe
from crawlpipe.kafka.topic_catalog import declared_topics
from tests.api.surface import current
from tests.docs.generate import ROOT, TABLES, help_parts, pages, regenerated
from tests.docs.reading import SHELLS, anchors, check_invocation, code_blocks, invocations, links
from tests.support.reflection import commands

each_page = pytest.mark.parametrize("page", pages(), ids=lambda page: page.name)


def manual(name):
    return (ROOT / "docs" / name).read_text()


@each_page
def test_no_generated_table_is_stale(page):
    assert page.read_text() == regenerated(page.read_text()), "Run `python -m tests.docs.generate`."


def test_a_stale_table_or_a_lost_marker_is_noticed():
    assert "`robots_needed`" in regenerated("<!-- generated: reasons -->\nold\n<!-- end -->\n")
    with pytest.raises(ValueError, match="needs its own"):
        regenerated("<!-- generated: reasons -->\n<!-- generated: events -->\n<!-- end -->\n")


def test_every_table_stands_on_some_page():
    assert {name for page in pages() for name in re.findall(r"generated: (\S+) -->", page.read_text())} == set(TABLES)


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    broken = []
    for link in (each for each in map(urlsplit, links(page.read_text())) if not each.scheme):
        target = page.parent / unquote(link.path) if link.path else page
        if not target.exists() or (link.fragment and unquote(link.fragment) not in anchors(target.read_text())):
            broken.append(link.geturl())
    assert broken == []


def shown_commands():
    scripts = [block for page in pages() for block in code_blocks(page.read_text(), SHELLS)]
    scripts += [ast.get_docstring(ast.parse(path.read_text())) for path in (ROOT / "examples").glob("*.py")]
    return [arguments for script in scripts for arguments in invocations(script)]


def test_every_command_line_in_the_manual_parses():
    faults, shown = [], shown_commands()
    for arguments in shown:
        try:
            check_invocation(arguments)
        except (click.UsageError, crawlpipe.CrawlpipeError) as error:
            faults.append(f"crawlpipe {' '.join(arguments)}: {error}")
    assert faults == []
    assert len(shown) >= len(list(commands()))


@pytest.mark.parametrize(
    "line",
    [
        "crawlpipe crowl",
        "$ A=1 .venv/bin/crawlpipe crawl a.example --deep 2",
        "cat seeds | crawlpipe seed --set scope.max_page=1 > log",
        "crawlpipe tail \\\n  nothing",
        "crawlpipe tail",
        "crawlpipe status one two",
    ],
)
def test_a_wrong_command_line_is_noticed(line):
    (arguments,) = invocations(line)
    with pytest.raises((click.UsageError, crawlpipe.CrawlpipeError)):
        check_invocation(arguments)


@pytest.mark.parametrize("name", dict(commands()))
def test_every_command_has_help_with_an_example_that_parses(name):
    command = dict(commands())[name]
    prose, kept = help_parts(command)
    examples = [arguments for each in kept if each.startswith("Example") for arguments in invocations(each)]
    assert prose[0].endswith(".")
    assert [each.opts for each in command.params if isinstance(each, click.Option) and not each.help] == []
    assert any(arguments[: len(name.split())] == name.split() for arguments in examples)
    for arguments in examples:
        check_invocation(arguments)


def test_every_topic_and_example_is_in_the_manual():
    assert [name for name in declared_topics() if f"`crawl.{name}`" not in manual("topics.md")] == []
    linked = {link for page in pages() for link in links(page.read_text())}
    assert [path.name for path in (ROOT / "examples").glob("*.*") if f"../examples/{path.name}" not in linked] == []


def test_all_that_a_processor_is_given_is_in_the_manual():
    names = re.findall(
        r"^python crawlpipe\.(?:Visit|Page|Redirect|Outcome|testing\.Trial)\.(\w+)", "\n".join(current()), re.M
    )
    assert "css" in names
    assert {name for name in names if not re.search(rf"`{name}[`(]", manual("processors.md"))} == set()


def test_the_processors_in_the_manual_run_and_pass_their_test():
    namespace = {"__name__": "manual"}
    for block in code_blocks(manual("processors.md"), ["python"]):
        exec(block, namespace)
    namespace["test_a_captcha_holds_the_host"]()


def test_every_call_of_the_api_in_the_manual_fits_its_signature():
    blocks = [block for page in pages() for block in code_blocks(page.read_text(), ["python"])]
    calls = [node for block in blocks for node in ast.walk(ast.parse(block)) if isinstance(node, ast.Call)]
    ours = [call for call in calls if re.fullmatch(r"crawlpipe\.\w+", ast.unparse(call.func))]
    assert ours
    for call in ours:
        signature = inspect.signature(getattr(crawlpipe, call.func.attr))
        signature.bind(*call.args, **{each.arg: each.value for each in call.keywords if each.arg})
