"""The recipes of docs/search-index.md, with the manual's own commands, on DokuWiki and MkDocs."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.docs.reading import code_blocks, invocations
from tests.support.commands import BRISK
from tests.support.mkdocs_site import MkDocsSite
from tests.support.processes import eventually
from tests.support.public_wiki import PublicWiki

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "search-index.md").read_text()
CRAWL, REFRESH, *_ = (each for block in code_blocks(MANUAL, ["sh"]) for each in invocations(block))
EXAMPLE = "https://docs.example/"


def rows(installation, name):
    return [json.loads(line) for line in (installation.folder / name).read_text().splitlines()]


def crawl(installation, site):
    installation.run(*(word.replace(EXAMPLE, site.url()) for word in CRAWL), *BRISK, "--set", "retry.outage=1")
    return rows(installation, "docs.jsonl")


def refresh(installation, *more):
    """Returns the line of counts, and the changes. The topic must have got no other record."""
    before = len(installation.records("documents"))
    printed = installation.run(*REFRESH, *more).stdout
    changes = rows(installation, "changes.jsonl")
    assert len(installation.records("documents")) - before == len(changes)
    return printed[printed.index("Documents: ") :], sorted((row["change"], row["url"]) for row in changes)


def python(installation, *arguments):
    argv, folder = [sys.executable, *map(str, arguments)], installation.folder
    return subprocess.run(argv, cwd=folder, env=installation.env, text=True, capture_output=True, check=True).stdout


def search(installation, word):
    python(installation, ROOT / "examples" / "search_index.py", "update")
    return python(installation, ROOT / "examples" / "search_index.py", "search", word)


@pytest.mark.parametrize("new_site", [PublicWiki, lambda: MkDocsSite(varying=True)], ids=["dokuwiki", "mkdocs"])
def test_the_documents_are_the_content_pages_and_a_refresh_gives_only_what_has_changed(installation, new_site):
    with new_site() as site, installation.started("worker"):
        eventually(lambda: installation.json("status")["workers"])
        documents, count = crawl(installation, site), len(site.pages)
        assert sorted(row["url"] for row in documents) == sorted(map(site.page_url, site.pages))
        (faq,) = [row["main_text"] for row in documents if row["url"] == site.page_url("faq")]
        assert "\ncapybara --port 8080 start\n```" in faq and "| owner | capybara |" in faq
        assert refresh(installation) == (f"Documents: 0 added, 0 changed, 0 removed, {count} unchanged.\n", [])
        assert site.page_url("install") in search(installation, "aardvark")

        for edited, new in (("faq", "news"), ("usage", "guide/tips")):
            site.edit_page(edited, "A kookaburra has been seen.")
            site.add_page(new, f"All about the {new} of this year.", linked_from=edited)
        site.delete_page("install")
        site.delete_page(gone := "datasheet.pdf" if "datasheet.pdf" in site.pages else "guide/backups")
        names = {"added": ("guide/tips", "news"), "changed": ("faq", "usage"), "removed": (gone, "install")}
        changes = sorted((change, site.page_url(name)) for change in names for name in names[change])
        assert refresh(installation) == (f"Documents: 2 added, 2 changed, 2 removed, {count - 4} unchanged.\n", changes)
        assert search(installation, "aardvark") == "" and site.page_url("faq") in search(installation, "kookaburra")

        for status in (503, 404):
            site.fail_with(status)
            printed, changes = refresh(installation)
            assert (changes, "--allow-removals" in printed) == ([], status == 404)
        site.recover()
        assert refresh(installation) == (f"Documents: 0 added, 0 changed, 0 removed, {count} unchanged.\n", [])
        exported = installation.lines("export", "docs", "--view", "documents")
        assert sorted(row["url"] for row in exported) == sorted(map(site.page_url, site.pages))


def test_python_gives_the_same_and_refresh_every_follows_the_site_by_itself(installation):
    program = next(iter(code_blocks(MANUAL, ["python"])))
    with MkDocsSite() as site, installation.started("worker"):
        eventually(lambda: installation.json("status")["workers"])
        installation.run("set", "docs", "politeness.delay=0")
        printed = python(installation, "-c", program.replace(EXAMPLE, site.url()))
        assert [line.split()[0] for line in printed.splitlines()] == sorted(map(site.page_url, site.pages))
        assert installation.json("status", "docs")["crawls"][0]["totals"]["disregard"]["not_modified"] >= len(
            site.pages
        )

        assert "No page" not in installation.run("refresh", "docs", "--fail-on", "disregard", code=3).stderr
        site.edit_page("install", "A wombat has been seen.")
        hint = installation.run("refresh", "docs").stderr.split("`")[-2].split()
        assert [row["url"] for row in installation.lines(*hint[1:])] == [site.page_url("install")]

        site.delete_page("faq")
        left_early = "import crawlpipe\nfor each in crawlpipe.refresh('docs'): break"
        whole = "import crawlpipe\nprint([each.to_dict() for each in crawlpipe.refresh('docs')])"
        python(installation, "-c", left_early)
        removal = {"crawl": "docs", "url": site.page_url("faq"), "change": "removed"}
        assert [python(installation, "-c", whole) for _ in "ab"] == [f"{[removal]}\n", "[]\n"]

        installation.run("set", "docs", "refresh.every=1s")
        site.edit_page("usage", "A kookaburra has been seen.")
        eventually(lambda: any(b"kookaburra" in (each.value or b"") for each in installation.records("documents")))
        finished = eventually(lambda: [each for each in installation.values("events") if each.get("refreshes", 0) > 6])
        assert set(finished[0]["documents"]) == {"added", "changed", "removed", "unchanged", "withheld"}
