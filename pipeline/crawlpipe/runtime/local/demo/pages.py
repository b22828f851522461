"""The demo site's pages: a short guide to the solar system, with a few redirects and errors built in."""

from collections.abc import Mapping
from dataclasses import dataclass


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
