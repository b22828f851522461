import zlib

import msgspec
import pytest

from crawlpipe.model.seeds import MAX_SEED_BYTES, Seed, check_crawl_name, parse_seed
from crawlpipe.model.user_json import MAX_JSON_DEPTH

URL = "https://a.example/"


@pytest.mark.parametrize("message", [URL, f"\ufeff {URL}\r\n", f'"{URL}"', f'{{"url": "{URL}", "id": null}}'])
def test_a_url_alone_is_a_seed(message):
    assert parse_seed(message.encode()) == Seed(URL)


def test_every_field_survives_encoding_and_decoding():
    seed = Seed(URL, "news", "row-17", 2.0, 1, "domain", refetch=True, every=600, meta={"any": ["thing"]})
    assert parse_seed(msgspec.json.encode(seed)) == seed


def test_numbers_may_be_written_as_a_data_frame_or_a_template_writes_them():
    seed = parse_seed(b'{"url": "u", "max_depth": 1.0, "priority": "2", "id": "007"}')
    assert seed == Seed("u", id="007", priority=2.0, max_depth=1)


@pytest.mark.parametrize(
    ("message", "why"),
    [
        (b" ", "empty"),
        (b"\xff\xfe", "utf-8"),
        (b"{}", "url"),
        (b"[1]", "not a JSON seed"),
        (b'{"url": "u", "depth": 1}', "unknown field `depth`"),
        (b'{"url": "u", "max_depth": 1.5}', "max_depth"),
        (b'{"url": "u", "priority": "nan"}', "priority"),
        (b'{"url": "u", "every": 0}', "every"),
        (b'{"url": "u", "scope": "world"}', "scope"),
        (b'{"url": "u", "crawl": "a/b"}', "no crawl name"),
        pytest.param(b"x" * (MAX_SEED_BYTES + 1), "at most", id="long"),
        pytest.param(b'{"url": "u", "meta": ' + b"[" * 30_000, "not a JSON seed", id="deep"),
    ],
)
def test_a_message_that_is_no_seed_says_why(message, why):
    with pytest.raises(ValueError, match=why):
        parse_seed(message)


def test_meta_may_nest_as_deep_as_the_limit_and_no_deeper():
    def nested(depth):
        return b'{"url": "u", "meta": ' + b"[" * depth + b"1" + b"]" * depth + b"}"

    assert parse_seed(nested(MAX_JSON_DEPTH)).url == "u"
    with pytest.raises(ValueError, match="nested"):
        parse_seed(nested(MAX_JSON_DEPTH + 1))


@pytest.mark.parametrize("name", ["", "-x", "a b", "../a", "a\n", "x" * 129])
def test_a_crawl_name_is_one_short_word(name):
    with pytest.raises(ValueError, match="no crawl name"):
        check_crawl_name(name)


def test_a_meta_that_grows_past_the_limit_when_written_is_refused():
    message = f'{{"url": "{URL}", "meta": [{",".join(["1e15"] * 13_000)}]}}'.encode()
    assert len(message) < MAX_SEED_BYTES
    with pytest.raises(ValueError, match="meta is at most"):
        parse_seed(message)


PREFIXES = {
    "confluent": b"\x00\x00\x01\x86\xa1",
    "id like json": b'\x00\x00\x00{"',
    "guid": b"\x01" + bytes(range(120, 136)),
    "apicurio": bytes(8) + b"\x07",
    "glue": b"\x03\x00" + bytes(range(120, 136)),
}
GLUE_WITH_ZLIB = b"\x03\x05" + bytes(16)


@pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)
@pytest.mark.parametrize("payload", [URL, f"{URL}\n", f'"{URL}"', f' {{\n"url": "{URL}", "crawl": null}}\n'])
def test_a_seed_after_a_schema_registry_prefix_is_read(prefix, payload):
    assert parse_seed(prefix + payload.encode()) == Seed(URL)


def test_a_seed_that_glue_compressed_is_read():
    assert parse_seed(GLUE_WITH_ZLIB + zlib.compress(msgspec.json.encode(Seed(URL)))) == Seed(URL)


@pytest.mark.parametrize("prefix", PREFIXES.values(), ids=PREFIXES)
def test_avro_and_protobuf_are_refused_by_name_whatever_their_length_looks_like(prefix):
    for length in range(10, 64):
        url = b"http://a.b".ljust(length, b"c")
        avro, protobuf = bytes([2 * length]) + url, b"\x00\x0a" + bytes([length]) + url
        for payload in (avro, avro + b"\x02\x08news", b"\x02" + avro, protobuf):
            with pytest.raises(ValueError, match="Avro and Protobuf cannot be read"):
                parse_seed(prefix + payload)


@pytest.mark.parametrize(
    ("message", "why"),
    [
        (b"\x00\x00", "no JSON or http"),
        (PREFIXES["confluent"] + b'{"url": "u", "depth": 1}', "unknown field `depth`"),
        (GLUE_WITH_ZLIB + b"{}", "damaged"),
        (GLUE_WITH_ZLIB + zlib.compress(URL.encode())[:-8], "cut short"),
        (GLUE_WITH_ZLIB + zlib.compress(URL.encode() * 100_000), "at most"),
    ],
    ids=range(5),
)
def test_a_bad_seed_after_a_prefix_says_why(message, why):
    with pytest.raises(ValueError, match=why):
        parse_seed(message)
