import pytest

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.kafka.properties import format_storage, write_properties

NODE = {"node.id": "1"}


def test_values_are_escaped_as_java_reads_them(tmp_path):
    write_properties(tmp_path / "file", {"key": "a=b é\\\n🙂"})
    assert (tmp_path / "file").read_text() == "key=a=b \\u00e9\\u005c\\u000a\\ud83d\\ude42\n"


def test_formatting_again_keeps_the_cluster(tmp_path):
    format_storage(tmp_path, NODE)
    before = (tmp_path / "meta.properties").read_text()
    format_storage(tmp_path, NODE)
    assert (tmp_path / "meta.properties").read_text() == before


def test_nodes_of_one_cluster_can_share_its_id(tmp_path):
    format_storage(tmp_path, {"node.id": "2", "cluster.id": "shared"})
    assert {"node.id=2", "cluster.id=shared"} <= set((tmp_path / "meta.properties").read_text().split())


def test_storage_with_records_is_never_formatted_over(tmp_path):
    (tmp_path / "topic-0").mkdir()
    (tmp_path / "topic-0/00000000000000000000.log").write_bytes(b"records")
    with pytest.raises(CrawlpipeError, match="missing or damaged"):
        format_storage(tmp_path, NODE)
