"""A real MkDocs build with two PDFs, served on loopback. It has a sitemap and canonical links, but no robots.txt.

with MkDocsSite() as site:
    ...  # Crawl site.url().
    site.edit_page("faq", "A new answer.")
    assert site.requests[-1].status == 304
"""

import contextlib
import hashlib
import itertools
import json
import mimetypes
import subprocess
import sys
import tempfile
import threading
import time
from datetime import UTC, datetime
from email.utils import formatdate, parsedate_to_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.real_site import RealSite, Request
from tests.support.site_texts import TOPICS, EditablePages, prose

PDFS = {"handbook.pdf": "hedgehog", "datasheet.pdf": "ibex"}
_SAMPLES = """
```bash
{word} --port 8080 start
```

| Option | Default |
|---|---|
| port | 8080 |
| owner | {word} |
"""
_COMMENTS = {".html": b"\n<!-- %d -->\n", ".xml": b"\n<!-- %d -->\n", ".pdf": b"\n%% %d\n"}


class _File(NamedTuple):
    body: bytes
    modified: int

    @property
    def validators(self):
        etag = f'"{hashlib.sha256(self.body).hexdigest()[:16]}"'
        return {"ETag": etag, "Last-Modified": formatdate(self.modified, usegmt=True)}

    def is_known_to(self, headers):
        if etag := headers["If-None-Match"]:  # It overrules the date (RFC 9110, section 13.1.3).
            return etag == self.validators["ETag"]
        return bool(since := headers["If-Modified-Since"]) and self.modified <= parsedate_to_datetime(since).timestamp()


class MkDocsSite(RealSite, EditablePages):
    """`pages` holds the source of each content page, by a name such as `guide/backups` or `handbook.pdf`.

    `index` is the front page. With `varying`, each page, PDF and sitemap has other bytes each time, and no validators.
    A deleted page leaves the menu and the sitemap, and a link to a deleted PDF stays.
    Entering it skips the test if MkDocs or fpdf2 is absent.
    """

    def __init__(self, varying=False):
        self.varying, self.pages, self._log = varying, {}, []
        self._files, self._failure, self._counter = {}, None, itertools.count()

    def __enter__(self):
        for module in ("mkdocs", "fpdf"):
            pytest.importorskip(module)
        with contextlib.ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="site-")))
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Handler))
            server.site, self.origin = self, f"http://127.0.0.1:{server.server_port}"
            self._save(_first_pages())
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            stack.callback(server.shutdown)
            self._stack = stack.pop_all()
        return self

    @property
    def requests(self):
        return list(self._log)

    def page_url(self, name):
        return self.url(f"/{name}" if name.endswith(".pdf") else f"/{name}/".removesuffix("index/"))

    def add_page(self, name, text, linked_from=None):
        """The menu and the sitemap lead to a page, but not to a PDF. A link changes the text of `linked_from` too."""
        linking = {linked_from: self.pages[linked_from] + _link(name, linked_from)} if linked_from else {}
        self._save({name: _heading(name) + text + "\n", **linking})

    def fail_with(self, status):
        """Answers every request with this status, until `recover`."""
        self._failure = status

    def recover(self):
        self._failure = None

    def _save(self, pages):
        for name, text in pages.items():
            file = self.folder / "docs" / (name if name.endswith(".pdf") else f"{name}.md")
            file.parent.mkdir(parents=True, exist_ok=True)
            if text:
                file.write_bytes(_pdf(text) if name.endswith(".pdf") else text.encode())
            else:
                file.unlink()
        self.pages = {name: text for name, text in (self.pages | pages).items() if text}
        self._build()

    def _build(self):
        theme = {"name": "mkdocs", "highlightjs": False}  # That would come from a CDN.
        (self.folder / "mkdocs.yml").write_text(
            json.dumps({"site_name": "Docs", "site_url": self.url(), "theme": theme})
        )
        subprocess.run([sys.executable, "-m", "mkdocs", "build", "--quiet"], cwd=self.folder, check=True, timeout=60)
        built, files = self.folder / "site", {}
        for file in filter(Path.is_file, built.rglob("*")):
            path, body = f"/{file.relative_to(built)}", file.read_bytes()
            old = self._files.get(path, _File(b"", 0))
            files[path] = old if old.body == body else _File(body, max(int(time.time()), old.modified + 1))
        self._files = files

    def _answer(self, target, asked):
        """Returns the status, the headers and the body."""
        path, files = target.partition("?")[0], self._files
        path += "index.html" if path.endswith("/") else ""
        if f"{path}/index.html" in files and not self._failure:
            return 301, {"Location": f"{path}/"}, b""
        if self._failure or path not in files:
            return self._failure or 404, {"Content-Type": "text/html"}, files["/404.html"].body
        file, headers = files[path], {"Content-Type": mimetypes.guess_type(path)[0] or "application/octet-stream"}
        if self.varying:
            comment = _COMMENTS.get(Path(path).suffix)
            return 200, headers, file.body + (comment % next(self._counter) if comment else b"")
        return (304, file.validators, b"") if file.is_known_to(asked) else (200, headers | file.validators, file.body)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        status, headers, body = self.server.site._answer(self.path, self.headers)
        self.server.site._log.append(Request(time.time(), "GET", self.path, status, None, None, {}))
        self.send_response_only(status)
        for name, value in (headers if status == 304 else headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        with contextlib.suppress(ConnectionError):  # A client may leave a body unread.
            self.end_headers()
            self.wfile.write(body)


def _first_pages():
    pages = {name: _heading(name) + prose(word) + "\n" + _SAMPLES.format(word=word) for name, word in TOPICS.items()}
    pages["index"] = _heading("welcome") + prose("manual") + "\n" + "".join(_link(name, "index") for name in PDFS)
    return pages | {name: _heading(name) + prose(word) for name, word in PDFS.items()}


def _heading(name):
    return f"# {Path(name).stem.title()}\n\n"


def _link(name, source):
    return f"\n- [{Path(name).stem}]({'../' * source.count('/')}{name}{'' if name.endswith('.pdf') else '.md'})\n"


def _pdf(text):
    from fpdf import FPDF

    pdf = FPDF()
    pdf.set_creation_date(datetime(2020, 1, 1, tzinfo=UTC))
    pdf.set_title(text.partition("\n")[0].removeprefix("# "))
    pdf.add_page()
    pdf.set_font("helvetica", size=11)
    pdf.multi_cell(0, 6, text.removeprefix("# "))
    return bytes(pdf.output())
