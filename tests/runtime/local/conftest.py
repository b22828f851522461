import threading
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler
from socketserver import ThreadingTCPServer

import pytest


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache in place of the user's."""
    monkeypatch.setenv("CRAWLPIPE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def serve(monkeypatch):
    """Serves a folder on loopback, and returns its URL and the list of paths requested."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def start(folder, tls=None):
        requested = []

        class Handler(SimpleHTTPRequestHandler):
            def log_request(self, *_):
                requested.append(self.path)

            def log_error(self, *_):
                pass

        server = servers.enter_context(ThreadingTCPServer(("127.0.0.1", 0), partial(Handler, directory=folder)))
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.callback(server.shutdown)
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_address[1]}", requested

    with ExitStack() as servers:
        yield start
