import os

import pytest

from crawlpipe.runtime.local.kafka.class_archive import MAX_ARCHIVES, ClassArchive
from crawlpipe.runtime.local.kafka.java import find_java
from crawlpipe.runtime.local.locks import try_lock
from tests.support.processes import eventually


@pytest.fixture
def classes(tmp_path):
    return tmp_path / "classes.txt"


def build(archive, classes):
    classes.write_text("java/lang/Object\njava/lang/Stri")
    archive.build_in_background()
    eventually(lambda: try_lock(archive.path.with_name("lock"))).close()


def test_the_classes_of_one_run_become_the_archive_of_the_next(classes, monkeypatch, tmp_path):
    java = find_java()
    monkeypatch.setenv("CRAWLPIPE_CACHE", str(tmp_path))
    archive = ClassArchive([str(java)], [java], classes)
    assert archive.jvm_options() == ["-XX:DumpLoadedClassList=classes.txt"]
    build(archive, classes)
    assert archive.jvm_options() == [f"-XX:SharedArchiveFile={archive.path}"]


def test_a_failed_build_leaves_no_archive_and_old_ones_do_not_pile_up(cache, classes):
    (cache / "classes").mkdir(parents=True)
    for number in range(MAX_ARCHIVES + 2):
        (cache / f"classes/{number}.jsa").touch()
    archive = ClassArchive(["false"], [], classes)
    build(archive, classes)
    assert not archive.path.exists()
    assert len(list(cache.rglob("*.jsa"))) < MAX_ARCHIVES


def test_an_upgraded_java_gets_an_archive_of_its_own(cache, classes, tmp_path):
    java = tmp_path / "java"
    java.touch()
    before = ClassArchive(["java"], [java], classes).path
    assert ClassArchive(["java"], [java], classes).path == before
    os.utime(java, (1, 1))
    assert ClassArchive(["java"], [java], classes).path != before
