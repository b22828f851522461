"""The site that `crawlpipe demo` crawls: a guide to the solar system, whose crawl has results in all six groups."""

import socketserver
import threading
import time
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from typing import Self

from crawlpipe.runtime.local.ports import LOOPBACK


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: str = ""
    content_type: str = "text/html"
    headers: tuple[tuple[str, str], ...] = ()


_PLANETS = {
    "Mercury": ("The smallest planet, and the nearest to the Sun.", ()),
    "Venus": ("The hottest planet, under clouds of sulphuric acid.", ()),
    "Earth": ("The only world known to have web crawlers.", ("Moon",)),
    "Mars": ("A cold desert, red with rust.", ("Phobos", "Deimos")),
    "Jupiter": ("Heavier than all the other planets together.", ("Io", "Europa", "Ganymede")),
    "Saturn": ("Less dense than water, and ringed with ice.", ("Titan", "Enceladus")),
    "Uranus": ("It rolls around the Sun on its side.", ("Miranda",)),
    "Neptune": ("Found by calculation before anyone knew it in a telescope.", ("Triton",)),
}
_MOONS = {
    "Moon": "It always turns the same face to the Earth.",
    "Phobos": "It rises in the west, twice a day.",
    "Deimos": "A rock about twelve kilometres across.",
    "Io": "The most volcanic body in the solar system.",
    "Europa": "An ocean lies under its shell of ice.",
    "Ganymede": "The largest moon, wider than Mercury.",
    "Titan": "It has a thick atmosphere, and lakes of methane.",
    "Enceladus": "Geysers at its south pole feed one of Saturn's rings.",
    "Miranda": "A small moon with enormous cliffs.",
    "Triton": "It orbits against the spin of its planet.",
}
_SPECIAL_PAGES = {
    "/ninth-planet": "The ninth planet (moved twice: 302, then 301)",
    "/voyager": "Voyager 1 (times out at first: 408)",
    "/telescope": "The telescope (busy at first: 503)",
    "/planets/vulcan": "Vulcan (never existed: 404)",
    "/private/far-side": "The far side (closed by robots.txt)",
}
_STYLE = "body { font: 1.1rem/1.6 system-ui; max-width: 36rem; margin: 3rem auto; padding: 0 1rem }"


def _page(title: str, text: str, links: Mapping[str, str] | None = None, status: int = 200) -> Reply:
    items = "".join(f'<li><a href="{path}">{label}</a></li>\n' for path, label in (links or {}).items())
    return Reply(
        status,
        f'<!doctype html>\n<html lang="en">\n<meta name="color-scheme" content="light dark">\n'
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n"
        f'<nav><a href="/">Home</a></nav>\n<h1>{title}</h1>\n<p>{text}</p>\n<ul>\n{items}</ul>\n</html>\n',
    )


def _links(folder: str, *names: str) -> dict[str, str]:
    return {f"/{folder}/{name.lower()}": name for name in names}


NOT_FOUND = _page("Not found", "Nothing orbits here.", status=404)

REPLIES = {
    "/robots.txt": Reply(200, "User-agent: *\nDisallow: /private/\n", "text/plain"),
    "/": _page("The solar system", "Eight planets and five detours.", _SPECIAL_PAGES | _links("planets", *_PLANETS)),
    **{
        f"/planets/{name.lower()}": _page(name, text, _links("moons", *moons))
        for name, (text, moons) in _PLANETS.items()
    },
    **{f"/moons/{name.lower()}": _page(name, text) for name, text in _MOONS.items()},
    "/ninth-planet": Reply(302, headers=(("Location", "/planets/pluto"),)),
    "/planets/pluto": Reply(301, headers=(("Location", "/dwarf-planets/pluto"),)),
    "/dwarf-planets/pluto": _page("Pluto", "A planet until 2006, when it moved here permanently."),
    "/voyager": _page("Voyager 1", "Its signal takes about a day to reach us."),
    "/telescope": _page("The telescope", "The clouds have cleared."),
    "/private/far-side": _page("The far side", "A polite crawler never sees this page."),
}

FIRST_REPLIES = {
    "/voyager": Reply(408, "No signal yet.\n", "text/plain"),
    "/telescope": Reply(503, "Clouded over.\n", "text/plain", (("Retry-After", "1"),)),
}


class DemoSite(socketserver.ThreadingTCPServer):
    """Serves the demo pages from a thread. Each answer takes `latency` seconds, as a distant server's would."""

    daemon_threads = True

    def __init__(self, port: int = 0, latency: float = 0.2) -> None:
        super().__init__((LOOPBACK, port), _DemoHandler)  # An HTTPServer would look up its own name in DNS here.
        self.url = f"http://{LOOPBACK}:{self.server_address[1]}/"
        self._latency = latency
        self._visits: Counter[str] = Counter()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def reply_to(self, path: str) -> Reply:
        time.sleep(self._latency)
        if path in FIRST_REPLIES:
            self._visits[path] += 1
            if self._visits[path] % 2:  # Every other time, so that a second crawl sees what the first did.
                return FIRST_REPLIES[path]
        return REPLIES.get(path, NOT_FOUND)


class _DemoHandler(BaseHTTPRequestHandler):
    server: DemoSite

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        reply = self.server.reply_to(self.path.partition("?")[0])
        body = reply.body.encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", f"{reply.content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        for name, value in reply.headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, since the terminal shows the crawl's progress."""
