"""Runs nginx on loopback addresses, and reads its log."""

import getpass
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import trustme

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


class Hit(NamedTuple):
    time: float
    address: str
    path: str


@dataclass(frozen=True)
class Site:
    folder: Path
    port: int
    scheme: str = "http"

    @property
    def ca_file(self) -> Path:
        return self.folder / "ca.pem"

    def seeds(self, hosts: int) -> list[str]:
        return [f"{self.scheme}://{address}:{self.port}/" for address in addresses(hosts)]

    def clear(self) -> None:
        (self.folder / "access.log").write_bytes(b"")

    def was_asked(self) -> bool:
        return (self.folder / "access.log").stat().st_size > 0

    def hits(self) -> list[Hit]:
        lines = (line.split(" ", 2) for line in (self.folder / "access.log").read_text().split("\n")[:-1])
        return [Hit(float(at), address, path) for at, address, path in lines]


def addresses(hosts: int) -> list[str]:
    return [f"127.0.{70 + n // 250}.{1 + n % 250}" for n in range(hosts)]


@contextmanager
def running_nginx(folder: Path, hosts: int, directives: str = "", scheme: str = "http") -> Iterator[Site]:
    """Serves the folder `site` in that folder on so many addresses, with these directives in the server's block."""
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    if not nginx:
        raise SystemExit("The benchmark needs Debian's nginx-light.")
    with socket.create_server((addresses(1)[0], 0)) as probe:
        site = Site(folder, probe.getsockname()[1], scheme)
    listen = "".join(f"listen {each}:{site.port}{' ssl' * (scheme == 'https')};" for each in addresses(hosts))
    if scheme == "https":
        _write_certificates(site, addresses(hosts))
        listen += "ssl_certificate server.pem; ssl_certificate_key server.pem; ssl_protocols TLSv1.2 TLSv1.3;"
    (folder / "nginx.conf").write_text(_CONFIG.format(user=getpass.getuser(), server=listen + directives))
    with subprocess.Popen([nginx, "-p", folder, "-c", "nginx.conf", "-e", "error.log"]) as server:
        try:
            while not (folder / "nginx.pid").exists():
                if server.poll() is not None:
                    raise SystemExit("nginx did not start.")
                time.sleep(0.02)
            yield site
        finally:
            server.terminate()


def _write_certificates(site: Site, names: Sequence[str]) -> None:
    authority = trustme.CA()
    authority.cert_pem.write_to_path(site.ca_file)
    authority.issue_cert(*names).private_key_and_cert_chain_pem.write_to_path(site.folder / "server.pem")
