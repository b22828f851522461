"""nginx as a reverse proxy that serves a port under a path."""

import getpass
import shutil
import socket
from contextlib import contextmanager

import pytest

from crawlpipe.runtime.local.child_processes import ChildProcess
from tests.support.kafka import free_port
from tests.support.processes import eventually

NGINX = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
CONFIG = """
daemon off; user {user}; pid nginx.pid; events {{}}
http {{
  access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  server {{ listen 127.0.0.1:{port}; location {path} {{ proxy_pass http://127.0.0.1:{target}/; }} }}
}}
"""

needs_nginx = pytest.mark.skipif(NGINX is None, reason="nginx is not installed.")


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def behind_nginx(folder, target, path):
    """Yields the URL at which it serves the target port."""
    folder.mkdir()
    port = free_port()
    (folder / "nginx.conf").write_text(CONFIG.format(user=getpass.getuser(), port=port, path=path, target=target))
    nginx = ChildProcess([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "error.log"])
    try:
        eventually(lambda: _accepts(port))
        yield f"http://127.0.0.1:{port}{path}"
    finally:
        nginx.kill()
