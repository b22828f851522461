import gzip
import io
import random
import zlib

import brotli
import pytest
import zstandard

from crawlpipe.parsing.body.content_encoding import MAX_CODINGS, BadEncoding, decode_body

TEXT = random.Random(0).randbytes(150_000).hex().encode()  # Compressed, it still takes many steps to read.
LIMIT = len(TEXT)


def named_gzip(data):
    with gzip.GzipFile("page.html", "wb", fileobj=(packed := io.BytesIO())) as file:
        file.write(data)
    return packed.getvalue()


def bare_deflate(data):
    return zlib.compress(data, wbits=-15)


def gzip_with_every_field(data):
    return b"\x1f\x8b\x08\x1e" + bytes(6) + b"\x02\0\0\0name\0comment\0ck" + bare_deflate(data) + bytes(8)


def halves(compress):
    return lambda data: compress(data[:1000]) + compress(data[1000:])


def quick_brotli(data):
    return brotli.compress(data, quality=1)


FORMS = {
    "gzip": ("gzip", gzip.compress),
    "x-gzip": (' "X-GZip" ', gzip.compress),
    "gzip with a name": ("gzip", named_gzip),
    "gzip with every field and a wrong sum": ("gzip", gzip_with_every_field),
    "gzip in members": ("gzip", halves(gzip.compress)),
    "gzip without its sum": ("gzip", lambda data: gzip.compress(data)[:-8]),
    "zlib called gzip": ("gzip", zlib.compress),
    "zlib": ("deflate", zlib.compress),
    "bare deflate": ("deflate", bare_deflate),
    "gzip called deflate": ("deflate", gzip.compress),
    "brotli": ("br", quick_brotli),
    "zstd": ("zstd", zstandard.compress),
    "zstd of no stated size": ("zstd", zstandard.ZstdCompressor(write_content_size=False).compress),
    "zstd in frames": ("zstd", halves(zstandard.compress)),
    "zstd after a frame to skip": ("zstd", lambda data: b"\x50\x2a\x4d\x18\x01\0\0\0x" + zstandard.compress(data)),
    "two codings": ("identity, gzip,br", lambda data: quick_brotli(gzip.compress(data))),
}


@pytest.fixture(params=FORMS)
def form(request):
    label, compress = FORMS[request.param]
    return [label], compress(TEXT)


@pytest.mark.parametrize("tail", [b"", b"\r\n<!-- cached -->"])
def test_every_form_is_read_whatever_follows_it(form, tail):
    labels, packed = form
    assert decode_body(packed + tail, labels, LIMIT, cut=False) == (TEXT, False)


def test_a_body_stops_at_the_limit(form):
    labels, packed = form
    assert decode_body(packed, labels, LIMIT - 1, cut=False) == (TEXT[:-1], True)


def test_an_early_end_is_an_error_unless_the_body_was_cut(form):
    labels, packed = form
    with pytest.raises(BadEncoding, match="body"):
        decode_body(packed[:-100], labels, LIMIT, cut=False)
    start, _ = decode_body(packed[:-100], labels, LIMIT, cut=True)
    assert len(start) > LIMIT // 3 and TEXT.startswith(start)


@pytest.mark.parametrize("label", ["gzip", "deflate", "br", "zstd"])
def test_a_body_that_is_not_what_its_label_says_is_an_error(label):
    with pytest.raises(BadEncoding, match=f"The {label} body"):
        decode_body(b"<!doctype html><title>Plain</title>", [label], LIMIT, cut=False)


@pytest.mark.parametrize(
    ("label", "compress"), [("gzip", gzip.compress), ("br", quick_brotli), ("zstd", zstandard.compress)]
)
def test_a_bomb_is_left_at_the_limit_and_never_read_to_its_damaged_end(label, compress):
    bomb = compress(bytes(40 * 2**20))[:-12] + b"\xff" * 12
    assert decode_body(bomb, [label], 1000, cut=False) == (bytes(1000), True)


@pytest.mark.parametrize("labels", [[], ["identity"], ["UTF-8"], ["none, "]])
def test_a_label_that_names_no_coding_is_skipped(labels):
    assert decode_body(b"plain", labels, 4, cut=False) == (b"plai", True)


def test_an_empty_body_is_empty_in_any_coding():
    assert decode_body(b"", ["gzip, br"], LIMIT, cut=False) == (b"", False)


def test_only_so_many_codings_may_be_stacked():
    body = b"x"
    for _ in range(MAX_CODINGS):
        body = gzip.compress(body)
    assert decode_body(body, ["gzip"] * MAX_CODINGS, LIMIT, cut=False) == (b"x", False)
    with pytest.raises(BadEncoding, match="times over"):
        decode_body(gzip.compress(body), ["gzip"] * (MAX_CODINGS + 1), LIMIT, cut=False)
