"""Debian's DokuWiki as a wiki that anyone may read and edit, with all its screens. It has no robots.txt or sitemap.

with PublicWiki() as wiki:
    ...  # Crawl wiki.url().
    wiki.edit_page("faq", "A new answer.")
    wiki.add_page("news", "Fresh news.", linked_from="faq")
"""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

from tests.support.dokuwiki import CODE, NO_CALLS_OUT, PHP, DokuWiki
from tests.support.site_texts import TOPICS, EditablePages, prose

_SAMPLES = """
<code bash>
{word} --port 8080 start
</code>

^ Option ^ Default ^
| port | 8080 |
| owner | {word} |
"""


class PublicWiki(DokuWiki, EditablePages):
    """`pages` holds the source of each content page, by a name such as `guide/backups`. `start` is the front page.

    A deleted page answers 200 with `noindex`. Links to it stay, and the wiki marks them `rel=nofollow`.
    """

    anyone_may = 8  # Read, edit, create and upload.
    title = "Public wiki"

    def page_url(self, name):
        """Returns the one that the page names as canonical."""
        return self.url("/" if name == "start" else f"/doku.php?id={_id(name)}")

    def add_page(self, name, text, linked_from=None):
        """A link to it changes the text of `linked_from` too. Without one, no link that robots follow leads to it."""
        linking = {linked_from: self.pages[linked_from] + _link(name)} if linked_from else {}
        self._save({name: _heading(name) + text + "\n", **linking})

    def fail_with(self, status):
        """Answers every request with this status, until `recover`."""
        (draft := self.folder / "failure.new").write_text(str(status))
        draft.replace(self.folder / "failure")

    def recover(self):
        (self.folder / "failure").unlink()

    def _write_pages(self):
        """Each page gets an old revision too, and one shows a picture."""
        pages = {"start": _heading("start") + prose("wiki") + "\n" + "".join(map(_link, TOPICS))}
        for name, word in TOPICS.items():
            pages[name] = _heading(name) + prose(word) + "\n" + _SAMPLES.format(word=word) + _link("start")
        pages["usage"] += "\n{{:logo.png}}\n"
        shutil.copy(CODE / "lib/tpl/dokuwiki/images/logo.png", self.folder / "data/media")
        for name in pages:
            (file := self.folder / f"data/pages/{name}.txt").parent.mkdir(exist_ok=True)
            file.write_text(f"{_heading(name)}A first draft.\n")
            os.utime(file, (time.time() - 86_400,) * 2)
        self.pages = {}
        self._save(pages)

    def _save(self, pages):
        options = (f"-d{option}" for option in (f'site_folder="{self.folder}"', *NO_CALLS_OUT))
        command = [PHP, *options, Path(__file__).with_name("dokuwiki_save.php"), CODE]
        sources = json.dumps({_id(name): text for name, text in pages.items()})
        subprocess.run(command, input=sources, text=True, check=True, timeout=60)
        self.pages = {name: text for name, text in (self.pages | pages).items() if text}
        for cached in (self.folder / "data/cache").glob("?/*"):  # The cache misses a change within the same second.
            cached.unlink(missing_ok=True)


def _id(name):
    return name.replace("/", ":")


def _heading(name):
    return f"====== {name.rpartition('/')[2].title()} ======\n\n"


def _link(name):
    return f"\n  * [[:{_id(name)}]]\n"
