import hashlib
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.kafka.jars import MIRROR_VARIABLE, Jar, class_path, discard_damaged, pinned_jars
from tests.support.kafka import free_port

CONTENTS = {"one": b"first", "two": b"second"}
JARS = [Jar("org.example", name, "1.0", hashlib.sha256(data).hexdigest()) for name, data in CONTENTS.items()]


@pytest.fixture
def requested(tmp_path, cache, serve, monkeypatch):
    for name, data in CONTENTS.items():
        folder = tmp_path / "mirror/org/example" / name / "1.0"
        folder.mkdir(parents=True)
        (folder / f"{name}-1.0.jar").write_bytes(data)
    url, paths = serve(tmp_path / "mirror")
    monkeypatch.setenv(MIRROR_VARIABLE, url + "/")
    return paths


def test_every_pinned_jar_has_a_sum_and_a_name_of_its_own():
    jars = pinned_jars()
    assert all(re.fullmatch("[0-9a-f]{64}", jar.sha256) for jar in jars)
    assert len({jar.name for jar in jars}) == len(jars)
    assert "kafka_2.13" in {jar.artifact for jar in jars}


def test_jars_are_fetched_once_however_many_ask_at_once(requested, capsys):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(class_path, [JARS] * 4))
    assert [[path.read_bytes() for path in answer] for answer in answers] == [[b"first", b"second"]] * 4
    assert len([path for path in requested if path.endswith(".jar")]) == 2
    assert capsys.readouterr() == ("", "Fetching Apache Kafka, once (2 files)\n")


def test_a_terminal_gets_a_progress_bar(requested, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    class_path(JARS)
    assert "100%" in capsys.readouterr().err


def test_a_jar_with_the_wrong_sum_is_not_kept(requested, cache):
    with pytest.raises(CrawlpipeError, match=r"one-1\.0\.jar does not match its SHA-256 sum"):
        class_path([replace(JARS[0], sha256="0" * 64)])
    assert not list(cache.rglob("*.jar"))


def test_an_interrupted_download_is_not_trusted(requested, cache):
    partial = cache / "jars/staging/org/example/one/1.0/one-1.0.jar"
    partial.parent.mkdir(parents=True)
    partial.write_bytes(b"fir")
    assert class_path(JARS)[0].read_bytes() == b"first"


def test_a_damaged_jar_is_found_and_fetched_anew(requested):
    first, _ = class_path(JARS)
    assert not discard_damaged(JARS)
    first.write_bytes(b"")
    assert discard_damaged(JARS)
    assert class_path(JARS)[0].read_bytes() == b"first"


def test_a_jar_that_the_mirror_lacks_is_named(requested):
    with pytest.raises(CrawlpipeError, match=r"one-2\.0\.jar .* does not serve it"):
        class_path([replace(JARS[0], version="2.0")])


def test_without_a_network_the_error_says_what_to_do(requested, monkeypatch):
    monkeypatch.setenv(MIRROR_VARIABLE, f"http://127.0.0.1:{free_port()}")
    with pytest.raises(CrawlpipeError, match=f"cannot be reached: check the network, .* {MIRROR_VARIABLE}"):
        class_path(JARS)


def test_an_unusable_cache_is_named(cache):
    cache.write_text("")
    with pytest.raises(CrawlpipeError, match=r"Cannot use the folder .*cache/jars: not a directory"):
        class_path(JARS)
