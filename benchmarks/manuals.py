"""Debian's Python and PostgreSQL manuals, served by nginx on as many loopback addresses as are wanted."""

import getpass
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

MANUALS = {"python": Path("/usr/share/doc/python3.11/html"), "postgres": Path("/usr/share/doc/postgresql-doc-15/html")}
NETWORK = "127.0.70.0/23"

_CONFIG = """
daemon off; user {user}; worker_processes 1; pid nginx.pid; error_log error.log crit;
events {{ worker_connections 4096; }}
http {{
    types {{ text/html html; text/plain txt py; image/svg+xml svg; }}
    log_format brief '$msec $server_addr $request_uri';
    access_log access.log brief;
    sendfile on; tcp_nopush on; keepalive_requests 100000;
    client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t; scgi_temp_path t;
    server {{ root site; {server} }}
}}
"""


def manual_pages() -> list[str]:
    return sorted(f"{name}/{page.relative_to(root)}" for name, root in MANUALS.items() for page in root.rglob("*.html"))


class Hit(NamedTuple):
    time: float
    address: str
    path: str


@dataclass(frozen=True)
class Site:
    log: Path
    port: int

    def seeds(self, hosts: int) -> list[str]:
        return [f"http://127.0.70.{n}:{self.port}/" for n in range(1, hosts + 1)]

    def scattered_seeds(self, hosts: int) -> list[str]:
        """Each host from another page, or all would be asked for their largest pages in the same instant."""
        pages = manual_pages()
        return [seed + pages[n * len(pages) // hosts] for n, seed in enumerate(self.seeds(hosts))]

    def clear(self) -> None:
        self.log.write_bytes(b"")

    def was_asked(self) -> bool:
        return self.log.stat().st_size > 0

    def hits(self) -> list[Hit]:
        lines = (line.split(" ", 2) for line in self.log.read_text().split("\n")[:-1])
        return [Hit(float(at), address, path) for at, address, path in lines]


@contextmanager
def serving(folder: Path, hosts: int = 100) -> Iterator[Site]:
    if not all(path.exists() for path in MANUALS.values()):
        raise SystemExit("The benchmark needs Debian's python3.11-doc and postgresql-doc-15.")
    _lay_out(folder / "site")
    port = free_port("127.0.70.1")
    with running_nginx(folder, " ".join(f"listen 127.0.70.{n}:{port};" for n in range(1, hosts + 1))):
        yield Site(folder / "access.log", port)


def free_port(address: str) -> int:
    with socket.create_server((address, 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running_nginx(folder: Path, directives: str) -> Iterator[None]:
    """Serves the folder `site` in that folder, with these directives in the server's block."""
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not nginx:
        raise SystemExit("The benchmark needs Debian's nginx-light.")
    (folder / "nginx.conf").write_text(_CONFIG.format(user=getpass.getuser(), server=directives))
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as server:
        try:
            while not (folder / "nginx.pid").exists():
                if server.poll() is not None:
                    raise SystemExit("nginx did not start.")
                time.sleep(0.02)
            yield
        finally:
            server.terminate()


def _lay_out(root: Path) -> None:
    root.mkdir(parents=True)
    for name, path in MANUALS.items():
        (root / name).symlink_to(path)
    (root / "index.html").write_text("".join(f'<a href="/{name}/index.html">{name}</a>' for name in MANUALS))
    (root / "robots.txt").write_text("User-agent: *\nDisallow: /private/\n")
