"""The site whose documents the fault suite keeps. Each crawl has a copy under a path of its own, in three editions."""

from collections import defaultdict
from functools import partial
from typing import NamedTuple

from tests.support.documents import article
from tests.support.web import html, redirect, status

HOSTS = 3


class Page(NamedTuple):
    """A page's name is its host's number, a slash, and the last part of its path."""

    text: str = ""
    title: str = "Title"
    canonical: str | None = None
    noindex: bool = False
    moved_to: str | None = None
    cached: bool = False  # It answers 304 to its own ETag.
    linked: bool = True


_FIRST = {
    "0/home": Page("Welcome."),
    "0/a": Page("Shared by three."),
    "0/a-copy": Page("Shared by three.", cached=True),
    "0/a-second-copy": Page("Shared by three."),
    "0/edited": Page("Before the edit.", cached=True),
    "0/hidden": Page("Hidden at first.", noindex=True, cached=True),
    "1/a": Page("Shared by three."),  # On another host, so it is a document of its own.
    "1/c": Page("It has a canonical link.", canonical="1/c-canonical"),
    "1/c-canonical": Page("It has a canonical link.", cached=True),
    "1/moving": Page("It will move."),
    "1/deleted": Page("It will be deleted, and come back.", cached=True),
    "2/old": Page(moved_to="2/target"),
    "2/target": Page("Only a redirect leads here.", linked=False),
    "2/renamed": Page("Its title changes."),
    "2/withdrawn": Page("It will be marked."),
    "2/still": Page("It never changes.", cached=True),
}
_SECOND = _FIRST | {
    "0/a": None,
    "0/edited": Page("After the edit.", cached=True),
    "0/new": Page("A new page."),
    "1/moving": Page(moved_to="1/moved-here"),
    "1/moved-here": Page("It will move.", linked=False),
    "1/deleted": None,
    "2/renamed": Page("Its title changes.", "Another title"),
    "2/withdrawn": Page("It will be marked.", noindex=True),
    "2/still-copy": Page("It never changes."),
}
_THIRD = _SECOND | {
    "0/a-copy": Page("Edited under two URLs."),
    "0/a-second-copy": Page("Edited under two URLs."),
    "0/hidden": Page("Hidden at first.", cached=True),
    "0/new": Page("A new page, edited and no longer linked.", linked=False),
    "1/c-canonical": None,
    "1/deleted": _FIRST["1/deleted"],
    "2/s": Page("It never changes."),
}
EDITIONS = [{name: page for name, page in each.items() if page} for each in (_FIRST, _SECOND, _THIRD)]


def documents_of(edition):
    """Returns the title, the text and the aliases of each document that the manual promises, by its page's name."""
    pages, groups, documents = EDITIONS[edition], defaultdict(list), {}
    for name in sorted(pages, key=lambda name: (len(name), name)):
        if pages[name].text and not pages[name].noindex:
            groups[name[0], pages[name].text].append(name)
    for (_, text), names in groups.items():
        first = next((pages[name].canonical for name in names if pages[name].canonical in names), names[0])
        documents[first] = pages[first].title, text, tuple(name for name in names if name != first)
    return documents


class IndexSite:
    def __init__(self, web):
        self.editions = {}  # By crawl.
        self.not_modified = 0
        self._hosts = [web.site({"/robots.txt": status(404)}) for _ in range(HOSTS)]
        for number, host in enumerate(self._hosts):
            host.fallback = partial(self._answer, number)

    def url(self, crawl, name):
        return self._hosts[int(name[0])].url(f"/{crawl}{name[1:]}")

    def name(self, crawl, url):
        """The inverse of `url`. It leaves any other URL as it is."""
        for number in range(HOSTS):
            url = url.replace(self.url(crawl, f"{number}/"), f"{number}/")
        return url

    def _answer(self, host, visit):
        _, crawl, last = visit.path.split("/")
        pages, url = EDITIONS[self.editions[crawl]], partial(self.url, crawl)
        if not (page := pages.get(name := f"{host}/{last}")):
            return status(404)
        if page.moved_to:
            return redirect(301, url(page.moved_to))
        if visit.headers.get("if-none-match") == (etag := f'"{hash(page)}"'):
            self.not_modified += 1
            return status(304)
        links = [url(other) for other, each in pages.items() if each.linked and name == "0/home"]
        head = '<meta name="robots" content="noindex">' * page.noindex
        head += f'<link rel="canonical" href="{url(page.canonical)}">' if page.canonical else ""
        return html(article(page.text, *links, title=page.title, head=head).body, *[f"ETag: {etag}"] * page.cached)
