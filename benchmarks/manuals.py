"""Debian's Python and PostgreSQL manuals, served on each of many loopback addresses."""

from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.nginx import Site, running_nginx

MANUALS = {"python": Path("/usr/share/doc/python3.11/html"), "postgres": Path("/usr/share/doc/postgresql-doc-15/html")}
HOSTS = 100


def manual_pages() -> list[str]:
    return sorted(f"{name}/{page.relative_to(root)}" for name, root in MANUALS.items() for page in root.rglob("*.html"))


def serving_manuals(folder: Path) -> AbstractContextManager[Site]:
    if not all(path.exists() for path in MANUALS.values()):
        raise SystemExit("The benchmark needs Debian's python3.11-doc and postgresql-doc-15.")
    (root := folder / "manuals" / "site").mkdir(parents=True)
    for name, path in MANUALS.items():
        (root / name).symlink_to(path)
    (root / "index.html").write_text("".join(f'<a href="/{name}/index.html">{name}</a>' for name in MANUALS))
    (root / "robots.txt").write_text("User-agent: *\nDisallow: /private/\n")
    return running_nginx(root.parent, HOSTS)
