"""A small site on loopback, whose crawl has results in all six groups."""

import socketserver
import threading
import time
from collections import Counter
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Self

from crawlpipe.runtime.local.demo.pages import FIRST_REPLIES, NOT_FOUND, REPLIES, Reply
from crawlpipe.runtime.local.ports import LOOPBACK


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
        self.send_response(HTTPStatus(reply.status))
        self.send_header("Content-Type", f"{reply.content_type}; charset=utf-8")
        self.send_header("Content-Length", str(len(body)))
        for name, value in reply.headers:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, since the terminal shows the crawl's progress."""
