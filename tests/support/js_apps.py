"""Real JavaScript apps from npm, served on loopback: docsify, and a shop made with React and Vite."""

import json
import mimetypes
import os
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import pytest

from crawlpipe.agents.render.chromium import find_browser
from tests.support.site_texts import TOPICS, prose
from tests.support.web import Site, html, status, text

APPS = Path(__file__).with_name("apps")
MODULES = APPS / "node_modules"
ROBOTS = text("User-agent: *\nDisallow: /private/")

needs_browser = pytest.mark.skipif(
    not (find_browser() and find_spec("playwright")), reason="Rendering needs Playwright, and Chromium on PATH."
)
needs_apps = pytest.mark.skipif(not MODULES.exists(), reason="The apps from npm are missing: run `make apps`.")

_DOCSIFY = """<!doctype html><meta charset="utf-8"><link rel="stylesheet" href="/core.min.css">
<div id="app"></div>
<script>window.$docsify = %s</script>
<script src="/docsify.min.js"></script>
"""


class App(NamedTuple):
    site: Site
    texts: dict[str, str]  # By URL, words that only its scripts put on the page.
    api: Site | None = None

    @property
    def sites(self):
        return [each for each in (self.site, self.api) if each]


def script(code, *headers):
    return status(200, "Content-Type: text/javascript", *headers, body=code)


def data(value, *headers):
    return status(200, "Content-Type: application/json", *headers, body=json.dumps(value))


def docsify(start_site, routing):
    """`start_site` is `web.site` or `web.secure_site`. `routing` is "hash" or "history"."""
    config = {"name": "Docs", "routerMode": routing, "loadSidebar": True, "noEmoji": True}
    shell = html(_DOCSIFY % json.dumps(config | {"alias": {"/.*/_sidebar.md": "/_sidebar.md"}}))
    words, dist = {"README": "manual", **TOPICS}, MODULES / "docsify" / "dist"
    site = start_site(
        {
            "/robots.txt": ROBOTS,
            "/docsify.min.js": _file(dist / "docsify.min.js"),
            "/core.min.css": _file(dist / "themes" / "core.min.css"),
            "/_sidebar.md": text("".join(f"- [{name}](/{name}.md)\n" for name in TOPICS)),
            **{f"/{name}.md": text(f"# {word.title()}\n\n{prose(word)}") for name, word in words.items()},
        }
    )
    site.fallback = shell
    start = "/#/" if routing == "hash" else "/"
    texts = {site.url(start + name): f"The {word} service" for name, word in TOPICS.items()}
    return App(site, {site.url(): "The manual service", **texts})


def shop(start_site, count=5):
    """Its pages are lazy chunks. Their data is on a second host, whose robots.txt disallows some of it."""
    products = [{"id": id, "name": f"Lamp {id}", "text": prose(f"lamp{id}")} for id in range(count)]
    anyone = "Access-Control-Allow-Origin: *"
    api = start_site(
        {
            "/robots.txt": ROBOTS,
            "/private/stock.json": data({"count": 3}, anyone),
            "/products.json": data([{"id": each["id"], "name": each["name"]} for each in products], anyone),
            **{f"/products/{each['id']}.json": data(each, anyone) for each in products},
        }
    )
    with tempfile.TemporaryDirectory(prefix="shop-") as folder:
        command = [MODULES / ".bin" / "vite", "build", "--outDir", folder, "--logLevel", "error"]
        subprocess.run(command, cwd=APPS / "shop", env=os.environ | {"VITE_API": api.origin}, check=True, timeout=120)
        files = {f"/{each.relative_to(folder)}": _file(each) for each in Path(folder).rglob("*.*")}
    site = start_site({"/robots.txt": ROBOTS, **files})
    site.fallback = files["/index.html"]
    texts = {site.url(f"/products/{id}"): f"The lamp{id} service" for id in range(count)}
    return App(site, {site.url(): f"Lamp {count - 1}", site.url("/sale"): "The lamp0 service", **texts}, api)


def _file(path):
    return status(200, f"Content-Type: {mimetypes.guess_type(path)[0]}", body=path.read_bytes())
