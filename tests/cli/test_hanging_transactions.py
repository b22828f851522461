import json
import shutil
import struct

from tests.support.commands import BRISK
from tests.support.web import page

BATCH_HEAD = struct.Struct(">qiibIh")  # Offset, length, leader epoch, magic, checksum and attributes.
IS_MARKER = 0x20


def drop_last_marker(segment):
    """Leaves the partition as Kafka does when it completes a transaction while it shuts down."""
    log, end, last = segment.read_bytes(), 0, None
    while end < len(log):
        _, length, *_, attributes = BATCH_HEAD.unpack_from(log, end)
        last, end = end if attributes & IS_MARKER else None, end + 12 + length
    if last is not None:
        segment.write_bytes(log[:last])
        for derived in [*segment.parent.glob("*.snapshot"), *segment.parent.glob("*index")]:
            derived.unlink()
    return last is not None


def test_a_checkpoint_whose_markers_the_broker_dropped_is_committed_at_its_next_start(local, web):
    site, data = web.site({"/": page("/a"), "/a": page(), "/later": page("/", "/a")}), local.folder / "crawl-data"
    local.run("crawl", site.url(), "--name", "news", *BRISK)
    dropped = [drop_last_marker(each) for each in data.glob("kafka/data/crawl.frontier-*/*.log")]
    assert any(dropped)
    shutil.rmtree(data / "workers")

    local.run("crawl", site.url("/later"), "--name", "news", *BRISK)
    assert site.paths == ["/", "/a", "/later"]
    assert len([json.loads(line) for line in local.run("export", "news").stdout.splitlines()]) == 3
