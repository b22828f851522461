import json
import shutil
import ssl
import tarfile

import pytest
import trustme

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.kafka.java import FETCHED_VENDOR, FETCHED_VERSION, find_java


def runtime(home, version=None, script="exit 1"):
    java = home / "bin/java"
    java.parent.mkdir(parents=True)
    java.write_text(f"#!/bin/sh\n{script}\n")
    java.chmod(0o755)
    if version:
        (home / "release").write_text(f'JAVA_VERSION="{version}"\n')
    return java.resolve()


@pytest.fixture(autouse=True)
def index(tmp_path, cache, serve, monkeypatch):
    """No Java on the machine, and an empty folder served in place of the index of runtimes."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    (tmp_path / "index").mkdir()
    url, _ = serve(tmp_path / "index", tls)
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", f"{tmp_path}/first/bin:{tmp_path}/second/bin")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    monkeypatch.setenv("CJDK_INDEX_URL", f"{url}/index.json")
    monkeypatch.setenv("CJDK_OS", "linux")
    monkeypatch.setenv("CJDK_ARCH", "amd64")
    return url


def test_java_home_comes_before_the_path(tmp_path, monkeypatch):
    runtime(tmp_path / "first", "21.0.1")
    chosen = runtime(tmp_path / "home", "17")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "home"))
    assert find_java() == chosen


@pytest.mark.parametrize("version", ["1.8.0_402", "11.0.2", "16", None])
def test_an_old_or_broken_java_is_skipped(tmp_path, monkeypatch, version):
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "nowhere"))
    runtime(tmp_path / "first", version)
    chosen = runtime(tmp_path / "second", "25-ea")
    assert find_java() == chosen


def test_a_wrapper_script_is_asked_for_its_version(tmp_path):
    chosen = runtime(tmp_path / "first", script="""echo 'openjdk version "21.0.4" 2024-07-16' >&2""")
    assert find_java() == chosen


def test_a_runtime_is_fetched_once_when_there_is_none(tmp_path, cache, index):
    runtime(tmp_path / "jre", f"{FETCHED_VERSION}.0.4")
    with tarfile.open(tmp_path / "index/jre.tgz", "w:gz") as archive:
        archive.add(tmp_path / "jre", "jre")
    offer = {f"jdk@{FETCHED_VENDOR}": {f"1.{FETCHED_VERSION}.0.4": f"tgz+{index}/jre.tgz"}}
    (tmp_path / "index/index.json").write_text(json.dumps({"linux": {"amd64": offer}}))
    java = find_java()
    assert java.is_file() and java.is_relative_to(cache.resolve())

    shutil.rmtree(tmp_path / "index")
    next(cache.rglob("jdk-index.json")).unlink()
    assert find_java() == java


@pytest.mark.parametrize("scheme", ["https", "http"])
def test_when_none_can_be_fetched_the_error_says_what_to_install(index, monkeypatch, scheme):
    monkeypatch.setenv("CJDK_INDEX_URL", f"{index}/index.json".replace("https", scheme))
    with pytest.raises(CrawlpipeError, match=r"needs Java 17 or later.*apt install.*JAVA_HOME"):
        find_java()
