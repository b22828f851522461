import importlib.util
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil
import pytest

import crawlpipe
from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.testing import try_processors
from tests.support.api import briskly
from tests.support.web import page

EXAMPLES = Path(__file__).parents[2] / "examples"
PASSWORD, TOKEN = "correct-horse", "session-8c1f"


def tried(example, body, **options):
    return try_processors([], body, settings={"processors": EXAMPLES / example}, **options).result


def test_css_fields_come_out_in_data():
    body = "<h1>Shop</h1><div class=product><h1>Blue\n <b>mug</b></h1><p class=price>€4</div>"
    assert tried("css_fields.py", body).data == {"name": "Blue mug", "price": "€4"}
    assert tried("css_fields.py", body, status=404).data is None


def test_main_text_leaves_the_menu_out_and_spares_a_noindex_page():
    pytest.importorskip("trafilatura")
    story = "".join(
        f"<p>On day {day} the river rose by another foot, and the town carried sandbags.</p>" for day in range(9)
    )
    body = f"<html><body><nav><a href=/>Menu</a></nav><article>{story}</article><footer>Imprint</footer></body></html>"
    text = tried("main_text.py", body).data["text"]
    assert ("On day 8 the river" in text, "Menu" in text, "Imprint" in text) == (True, False, False)
    assert tried("main_text.py", body, headers={"X-Robots-Tag": "noindex"}).data is None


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
    spec = importlib.util.spec_from_file_location("login", EXAMPLES / "login.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.logged_in


def test_each_worker_logs_in_once_and_no_secret_reaches_kafka(members, installation):
    seeds = []
    for path in ("/", "/later"):
        seeds.append(members.origin + path)
        results = list(crawlpipe.crawl(seeds, name="club", processors=login_of_a_new_worker(), **briskly(installation)))
    assert sorted(each.reason for each in results) == [*["http_200"] * 3, "logged_in", "logged_in"]
    assert members.logins == 2
    written = b"".join(each.value or b"" for topic in declared_topics() for each in installation.records(topic))
    assert (b"login_needed" in written, PASSWORD.encode() in written, TOKEN.encode() in written) == (True, False, False)


def test_a_wrong_password_is_tried_once_and_other_sites_get_no_cookie(members, monkeypatch):
    monkeypatch.setenv("LOGIN_PASSWORD", "wrong")
    login = login_of_a_new_worker()
    (errand,) = try_processors(login, url=members.origin).queued
    assert [try_processors(login, url=url).result.reason for url in (errand, members.origin)] == ["login_refused"] * 2
    assert members.logins == 1
    assert "Cookie" not in try_processors(login, url="https://a.example/").request_headers


def test_the_faust_app_keeps_titles(web, running, tmp_path):
    site = web.site({"/": page("/a", title="Home"), "/a": page(title="About")})
    argv, wanted = (
        [sys.executable, EXAMPLES / "faust_consumer.py", "worker"],
        {site.url(): "Home", site.url("/a"): "About"},
    )
    with subprocess.Popen(argv, cwd=tmp_path, env=running.env) as app:
        try:
            list(crawlpipe.crawl(site.url(), **briskly(running)))
            while not wanted.items() <= titles_in(tmp_path / "titles.sqlite").items():
                assert app.poll() is None
                time.sleep(0.1)
            assert not [each for each in psutil.Process(app.pid).net_connections() if each.status == "LISTEN"]
        finally:
            app.kill()


def titles_in(path):
    with suppress(sqlite3.OperationalError), closing(sqlite3.connect(path)) as database:
        return dict(database.execute("SELECT url, title FROM titles"))
    return {}


@pytest.mark.skipif(not (shutil.which("kcat") and shutil.which("jq")), reason="kcat or jq is not installed")
def test_kcat_and_jq_list_broken_links(web, running):
    site = web.site({"/": page("/gone")})
    list(crawlpipe.crawl(site.url(), name="with-kcat", **briskly(running)))
    listed = subprocess.check_output(
        [EXAMPLES / "broken_links.sh", "with-kcat"], env=running.env, text=True, timeout=60
    )
    assert listed == f"http_404\t{site.url('/gone')}\t{site.url()}\n"
