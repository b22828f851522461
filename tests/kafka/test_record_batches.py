"""Our record batches, against those that aiokafka builds."""

import random
import sys

import pytest
import zstandard
from aiokafka.codec import zstd_encode
from aiokafka.producer.message_accumulator import BatchBuilder as TheirBuilder
from aiokafka.record.default_records import DefaultRecordBase, DefaultRecordBatchBuilder

from crawlpipe.kafka.produce.batch_builder import BatchBuilder
from crawlpipe.kafka.produce.record_batches import MAX_BATCH_BYTES, group_into_batches
from crawlpipe.model.messages import Message

HEADER_BYTES = DefaultRecordBase.HEADER_STRUCT.size
PLAIN, ZSTD = DefaultRecordBase.CODEC_NONE, DefaultRecordBase.CODEC_ZSTD
NOW = 1_800_000_000_000
HEADERS = [("v", b"1"), ("größe", b"x" * 200), ("empty", b"")]
TEXT = b" ".join(b"%d" % (number**2 % 9973) for number in range(20_000))


def finished(builder):
    builder._set_producer_state(1000, 2, 30)
    assert builder._build() == builder._build()  # A retry asks again.
    return bytes(builder._build())


def theirs(values, codec, transactional=False):
    builder = TheirBuilder(2**30, codec, is_transactional=transactional)
    for number, value in enumerate(values):
        builder.append(timestamp=NOW, key=b"k" * number, value=value, headers=HEADERS[: number % 4])
    return finished(builder)


@pytest.mark.parametrize("transactional", [False, True])
@pytest.mark.parametrize(
    ("values", "codec"),
    [
        ([b"a", None, b""], PLAIN),
        ([TEXT, None, TEXT[1:]], ZSTD),
        ([b"x" * size for size in range(300)], ZSTD),
        ([random.Random(1).randbytes(100_000)], PLAIN),
    ],
    ids=["small", "text", "many", "compressed already"],
)
def test_a_batch_differs_from_aiokafkas_only_in_zstds_level(monkeypatch, values, codec, transactional):
    ours = BatchBuilder(NOW, transactional)
    for number, value in enumerate(values):
        ours.append(b"k" * number, value, HEADERS[: number % 4])
    module = sys.modules[DefaultRecordBatchBuilder.__module__]
    monkeypatch.setattr(module, "zstd_encode", lambda records: zstandard.compress(records, 1))
    assert (finished(ours), ours.record_count()) == (theirs(values, codec, transactional), len(values))


def test_aiokafkas_own_batches_have_zstd_level_3():
    records, compressed = (theirs([TEXT], codec)[HEADER_BYTES:] for codec in (PLAIN, ZSTD))
    assert compressed == zstd_encode(records, 3) != zstd_encode(records, 1)


@pytest.mark.parametrize(("limit", "count"), [(1_000_000, 14), (16_000_000, 7)])
def test_no_batch_passes_the_message_limit_even_if_it_does_not_compress(limit, count):
    messages = [Message("fetched", "a.example", random.Random(n).randbytes(300_000), 0) for n in range(40)]
    batches = group_into_batches(messages, {"fetched": 1}, limit)
    assert [index for batch in batches for index in batch.indexes] == list(range(40))
    assert len(batches) == count
    assert max(len(batch.build(messages, False)._build()) for batch in batches) <= min(limit, MAX_BATCH_BYTES)
