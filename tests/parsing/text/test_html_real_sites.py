"""Main text of real pages and manuals, and of what real DokuWiki and MkDocs make."""

import json
import subprocess
import sys
import urllib.request

import pytest

from benchmarks import main_text as benchmark
from benchmarks.manuals import MANUALS
from crawlpipe.parsing.text.html_page import parse_page
from crawlpipe.parsing.text.html_text import html_main_text
from tests.support.dokuwiki import DokuWiki
from tests.support.vectors import vectors


@pytest.mark.parametrize("markdown", [False, True])
def test_word_f1_on_every_other_real_page_stays_high(markdown):
    pages = benchmark.labelled_pages(vectors("real-pages"))[::2]
    texts = {page.name: html_main_text(parse_page(page.markup()), page.url, markdown) for page in pages}
    assert benchmark.mean_f1(pages, benchmark.as_read(texts) if markdown else texts) >= 0.84


def test_an_export_is_scored_by_page_name_and_a_missing_page_counts_as_empty(tmp_path):
    pages = [benchmark.LabelledPage(name, "", tmp_path, "One two two") for name in ("0001", "0002", "0003")]
    rows = [
        {"url": "http://a.example/x/0001.html", "main_text": "two", "aliases": ["http://a.example/0002"]},
        {"url": "http://a.example/0003.html", "main_text": None},
    ]
    (tmp_path / "out.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert benchmark.mean_f1(pages, benchmark.exported_texts(tmp_path / "out.jsonl")) == pytest.approx(1 / 3)


@pytest.mark.parametrize("name", MANUALS)
def test_the_code_blocks_and_tables_of_a_manual_survive(name):
    if not any(MANUALS[name].rglob("*.html")):
        pytest.skip("The manual is absent: install Debian's python3.11-doc and postgresql-doc-15.")
    counts = benchmark.manual_survival(name, step=10)
    assert counts["code blocks kept"] == counts["code blocks"] > 100
    assert counts["tables kept"] == counts["tables"] > 10


def test_a_dokuwiki_page_has_only_its_own_text_under_any_url_and_after_any_trail():
    source = (
        "====== A ======\n[[#c|Down]]\n===== B =====\n  * x\n    * [[page1]]\n===== C =====\n^ a ^ b ^\n| 1 | 2 |\n"
    )
    with DokuWiki() as wiki:
        (wiki.folder / "conf/acl.auth.php").write_text("* @ALL 2\n")
        (wiki.folder / "data/pages/start.txt").write_text(source + "<code python>\nif x:\n    y\n</code>\n")
        (wiki.folder / "data/pages/sidebar.txt").write_text("A sidebar with [[page2]].")
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
        urls = map(wiki.url, ("/doku.php", "/doku.php?id=page1", "/doku.php?id=start&utm_source=x"))
        first, _, again = (html_main_text(parse_page(browser.open(url).read().decode()), url, True) for url in urls)
    lists = f"- x\n  - [page1]({wiki.url('/doku.php?id=page1')})"
    table, code = "| a | b |\n| --- | --- |\n| 1 | 2 |", "```python\nif x:\n    y\n```"
    assert first == again == "\n\n".join(["# A", "Down", "## B", lists, "## C", table, code])


@pytest.mark.parametrize("theme", ["mkdocs", "readthedocs"])
def test_an_mkdocs_page_has_only_its_own_text(theme, tmp_path):
    pytest.importorskip("mkdocs")
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.md").write_text("# Home\n\n[TOC]\n\nSee [this](other.md).\n\n```sh\na\n  b\n```")
    (tmp_path / "docs/other.md").write_text("# Other")
    settings = {"site_name": "Site", "theme": theme, "markdown_extensions": [{"toc": {"permalink": True}}]}
    (tmp_path / "mkdocs.yml").write_text(json.dumps(settings))
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-q"], cwd=tmp_path, check=True)
    files = (tmp_path / "site" / name for name in ("index.html", "other/index.html"))
    assert [html_main_text(parse_page(file.read_text()), "http://a.example/", True) for file in files] == [
        "# Home\n\nSee [this](http://a.example/other/).\n\n```sh\na\n  b\n```",
        "# Other",
    ]
