"""Scores main text: word F1 and CPU on labelled real pages, and what survives as Markdown of Debian's manuals.

    python -m benchmarks.main_text FOLDER
    python -m benchmarks.main_text FOLDER --export pages.jsonl [--markdown]

FOLDER holds pages of the Web Content Extraction Benchmark (WCXB, by Murrough Foley, CC BY 4.0): `html/0001.html.gz`
and so on, and `truth.jsonl.gz` with each one's `file`, `url` and `main_content`.
"""

import argparse
import gzip
import json
import re
import time
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import NamedTuple
from urllib.parse import urlsplit

from markdown_it import MarkdownIt
from selectolax.lexbor import LexborHTMLParser, LexborNode

from benchmarks.manuals import MANUALS
from crawlpipe.parsing.text.html_page import parse_page
from crawlpipe.parsing.text.html_text import html_main_text
from crawlpipe.parsing.text.metadata import html_metadata

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])

_CONTENT = {"python": "div.body", "postgres": "body > div:not(.navheader):not(.navfooter)"}


class LabelledPage(NamedTuple):
    name: str
    url: str
    file: Path
    truth: str

    def markup(self) -> str:
        return gzip.decompress(self.file.read_bytes()).decode(errors="replace")


def labelled_pages(folder: Path) -> list[LabelledPage]:
    rows = map(json.loads, gzip.decompress((folder / "truth.jsonl.gz").read_bytes()).splitlines())
    return [
        LabelledPage(
            _page_name(row["file"]),
            row["url"] or "http://a.example/",
            folder / "html" / row["file"],
            row["main_content"],
        )
        for row in rows
    ]


def _page_name(url: str) -> str:
    """`0001` for `/pages/0001.html`."""
    return urlsplit(url).path.rpartition("/")[2].partition(".")[0]


def word_f1(text: str, truth: str) -> float:
    """The data set's own measure: the overlap of two bags of lower-case words."""
    found, wanted = (Counter(re.findall(r"\w+", each.lower())) for each in (text, truth))
    words = found.total() + wanted.total()
    return 2 * (found & wanted).total() / words if words else 1.0


def mean_f1(pages: list[LabelledPage], texts: dict[str, str]) -> float:
    """Averages over all pages. One that is not among the texts counts as empty."""
    return fmean(word_f1(texts.get(page.name, ""), page.truth or "") for page in pages)


def as_read(texts: dict[str, str]) -> dict[str, str]:
    """The words that a reader of the Markdown sees, which leaves out the links' URLs."""
    return {name: LexborHTMLParser(MARKDOWN.render(text)).text() for name, text in texts.items()}


def exported_texts(export: Path) -> dict[str, str]:
    """The main text in a crawl's JSON Lines, by the name in each URL's last segment. Aliases share their text."""
    rows = [row for row in map(json.loads, export.read_bytes().splitlines()) if row.get("main_text")]
    return {_page_name(url): row["main_text"] for row in rows for url in (row["url"], *(row.get("aliases") or ()))}


def survival(markup: str, content: str) -> Counter[str]:
    """Counts the code blocks and tables under the selector `content`, and those that the Markdown has unchanged."""
    before = LexborHTMLParser(markup)
    for permalink in before.css("a.headerlink"):
        permalink.decompose()
    after = LexborHTMLParser(MARKDOWN.render(html_main_text(parse_page(markup), "http://a.example/", markdown=True)))
    counts: Counter[str] = Counter()
    for kind, selector, read in (("code blocks", "pre", _code), ("tables", "table", _cells)):
        wanted = Counter(filter(None, map(read, before.css(f"{content} {selector}"))))
        counts[kind] = wanted.total()
        counts[f"{kind} kept"] = (wanted & Counter(map(read, after.css(selector)))).total()
    return counts


def _code(block: LexborNode) -> str:
    """The exact text, but for the last line's end, which a fence always has."""
    return block.text().removesuffix("\n")


def _cells(table: LexborNode) -> tuple[tuple[str, ...], ...]:
    """Each row's cells that have text, without white space or `^`. Nothing for a table that only lays things out."""
    classes = (table.attributes.get("class") or "").split()
    if not {"simplelist", "blockquote", "hlist", "indextable", "contentstable"}.isdisjoint(classes):
        return ()
    rows = (row for part in table.iter() for row in part.iter() if row.tag == "tr")
    texts = ([re.sub(r"[\s^]", "", cell.text()) for cell in row.iter()] for row in rows)
    return tuple(filter(None, (tuple(filter(None, row)) for row in texts)))


def manual_survival(name: str, step: int = 1) -> Counter[str]:
    files = sorted(MANUALS[name].rglob("*.html"))[::step]
    return sum((survival(file.read_text("utf-8"), _CONTENT[name]) for file in files), Counter())


def _print_f1(title: str, pages: list[LabelledPage], texts: dict[str, str], markdown: bool) -> None:
    score = f"{mean_f1(pages, texts):.3f}"
    if markdown:
        score = f"{mean_f1(pages, as_read(texts)):.3f} as read, {score} with the links' URLs counted as words"
    print(f"{title}: word F1 {score}; {sum(bool(texts.get(page.name)) for page in pages)} of {len(pages)} have text")


def _measure(pages: list[LabelledPage]) -> None:
    markups = [(page, page.markup()) for page in pages]
    for title, markdown in (("Text", False), ("Markdown", True)):
        start = time.process_time()
        texts = {page.name: html_main_text(parse_page(markup), page.url, markdown) for page, markup in markups}
        _print_f1(f"{title}, {_milliseconds_each(start, pages)}", pages, texts, markdown)
    start = time.process_time()
    for page, markup in markups:
        html_metadata(parse_page(markup), page.url)
    print(f"Metadata, {_milliseconds_each(start, pages)}")


def _milliseconds_each(start: float, pages: list[LabelledPage]) -> str:
    return f"{(time.process_time() - start) * 1000 / len(pages):.1f} ms of CPU a page"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--export", type=Path, help="score this output of a crawl, and nothing else")
    parser.add_argument("--markdown", action="store_true", help="the export's main text is Markdown")
    arguments = parser.parse_args()
    pages = labelled_pages(arguments.folder)
    if arguments.export:
        _print_f1(arguments.export.name, pages, exported_texts(arguments.export), arguments.markdown)
        return
    _measure(pages)
    for name, folder in MANUALS.items():
        counts = manual_survival(name)
        kept = (f"{counts[f'{kind} kept']} of {counts[kind]} {kind}" for kind in ("code blocks", "tables"))
        print(f"The {name} manual: {' and '.join(kept)} survive" if counts else f"There is no manual in {folder}.")


if __name__ == "__main__":
    main()
