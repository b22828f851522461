"""A processor that logs in by itself goes on working beside the built-in login."""

import importlib.util
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import crawlpipe
from crawlpipe.kafka.topic_catalog import topics_of
from crawlpipe.testing import try_processors
from tests.support.api import briskly

PASSWORD, TOKEN = "correct-horse", "session-8c1f"


class Members(BaseHTTPRequestHandler):
    def do_POST(self):
        form = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.logins += 1
        self.send_response(302 if form == f"user=me&password={PASSWORD}" else 403)
        self.send_header("Set-Cookie", f"sid={TOKEN}; Path=/")
        self.end_headers()

    def do_GET(self):
        self.send_response(200 if self.headers["Cookie"] == f"sid={TOKEN}" else 401)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<a href=/inside>")

    def log_message(self, *_):
        pass


@pytest.fixture
def members(monkeypatch):
    with ThreadingHTTPServer(("127.0.61.1", 0), Members) as server:
        server.logins, server.origin = 0, f"http://127.0.61.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        for name, value in {"URL": f"{server.origin}/login", "USER": "me", "PASSWORD": PASSWORD}.items():
            monkeypatch.setenv(f"LOGIN_{name}", value)
        yield server
        server.shutdown()


def login_of_a_new_worker():
    spec = importlib.util.find_spec("tests.support.login_by_processor")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.logged_in


def test_each_worker_logs_in_once_and_no_secret_reaches_kafka(members, installation):
    seeds = []
    for path in ("/", "/later"):
        seeds.append(members.origin + path)
        results = list(crawlpipe.crawl(seeds, name="club", processors=login_of_a_new_worker(), **briskly(installation)))
    assert sorted(each.reason for each in results) == [*["http_200"] * 3, "logged_in", "logged_in"]
    assert members.logins == 2
    written = b"".join(each.value or b"" for topic in topics_of(None) for each in installation.records(topic))
    assert (b"login_needed" in written, PASSWORD.encode() in written, TOKEN.encode() in written) == (True, False, False)


def test_a_wrong_password_is_tried_once_and_other_sites_get_no_cookie(members, monkeypatch):
    monkeypatch.setenv("LOGIN_PASSWORD", "wrong")
    login = login_of_a_new_worker()
    (errand,) = try_processors(login, url=members.origin).queued
    assert [try_processors(login, url=url).result.reason for url in (errand, members.origin)] == ["login_refused"] * 2
    assert members.logins == 1
    assert "Cookie" not in try_processors(login, url="https://a.example/").request_headers
