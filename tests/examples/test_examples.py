import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

import crawlpipe
from crawlpipe.testing import try_processors
from tests.support.api import briskly
from tests.support.web import page

EXAMPLES = Path(__file__).parents[2] / "examples"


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
