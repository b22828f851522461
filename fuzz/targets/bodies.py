"""Content codings, and the `fetched` format."""

import contextlib
import gzip
import zlib

import brotli
import zstandard

from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.orders import Lineage, Order
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome, Response, decode_response, encode_response
from crawlpipe.model.turns import Turn
from crawlpipe.parsing.body.content_encoding import BadEncoding, decode_body

LIMIT = 100_000
TEXT = b"<p>a page</p>" * 40
CODINGS = {
    "gzip": lambda data: gzip.compress(data, 1, mtime=0),
    "deflate": zlib.compress,
    "br": lambda data: brotli.compress(data, quality=1),
    "zstd": zstandard.compress,
    "gzip, br": lambda data: brotli.compress(gzip.compress(data, 1, mtime=0), quality=1),
}


def codings(data):
    """The first byte picks the coding. The rest is read as a compressed body, and also sent through it and back."""
    pick, body = int.from_bytes(data[:1]), data[1:]
    label, compress = list(CODINGS.items())[pick % len(CODINGS)]
    with contextlib.suppress(BadEncoding):
        assert len(decode_body(body, [label], LIMIT, cut=pick > 127)[0]) <= LIMIT
    packed = compress(body)
    assert decode_body(packed + b"\r\n", [label], LIMIT, cut=False) == (body, False)
    assert body.startswith(decode_body(packed[: len(packed) * pick // 256], [label], LIMIT, cut=True)[0])


def fetched(data):
    """A value is refused, or can be written and read again."""
    try:
        response, body = decode_response(data)
    except ValueError:
        return
    again, same = decode_response(encode_response(response, body, 2**31))
    assert (again.turn, again.exchange, same) == (response.turn, response.exchange, body)
    assert body.startswith(decode_response(encode_response(response, body, 2000))[1])


URL = "http://a.example/"
TURN = Turn(Order("1", "c", URL, "a.example", Lineage(URL, 7, {"a": [1.5, None]})), "k", "t")
EXCHANGE = Exchange(URL, 1.0, 2.0, status=200, headers=[("A", "caf\xe9")])

EXAMPLES = {
    codings: [bytes([pick]) + compress(TEXT) for pick, compress in enumerate(CODINGS.values())],
    fetched: [
        encode_response(Response(TURN, 2.0, EXCHANGE, hops=(EXCHANGE,), revisit=TURN.order), TEXT, LIMIT),
        encode_response(Response(TURN, 2.0, EXCHANGE), TEXT * 10, 2000),
        encode_response(Response(TURN, 2.0, stop=ChainOutcome(Outcome("r", hold_host=1.0), "p")), b"", LIMIT),
    ],
}
