"""Decodes content codings (RFC 9110, section 8.4) in bounded memory."""

import io
import re
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import IO

import brotli
import zstandard
from zlib_ng import zlib_ng as zlib  # It inflates pages in half the time of the standard library.

MAX_CODINGS = 5  # Stacked on one body.

_STEP = 16 * 1024  # Bytes of input for each call.
_ZSTD_STEP = 256  # zstandard takes no limit on output, and this much input gives at most 8 MiB.
_OUTPUT_BYTES = 1024 * 1024  # Bytes of output for each call.
_GZIP_MAGIC = b"\x1f\x8b\x08"
_ZSTD_MAGIC = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")  # A frame, or one to skip.


class BadEncoding(ValueError):
    """The body is not what its Content-Encoding says. The message is a sentence for people."""


def decode_body(raw: bytes, codings: Sequence[str], limit: int, cut: bool) -> tuple[bytes, bool]:
    """Returns the decoded body, and whether `limit` truncated it.

    `codings` are the values of the Content-Encoding headers; a label that names no known coding is skipped.
    `cut` says that `raw` is only the start of what was sent, so that an early end is no error.
    """
    known = known_codings(codings)
    if len(known) > MAX_CODINGS:
        raise BadEncoding(f"The body is compressed more than {MAX_CODINGS} times over.")
    body, limited = raw, False
    for label in reversed(known):
        decoded = io.BytesIO()
        limited |= decode_to_file(body, label, decoded, limit, cut or limited)
        body = decoded.getvalue()
    return body[:limit], limited or len(body) > limit


def known_codings(codings: Sequence[str]) -> list[str]:
    """Returns the labels in Content-Encoding values that can be decoded, in the order in which they were applied."""
    labels = (label.strip(" \t\"'").lower() for value in codings for label in value.split(","))
    return [label for label in labels if label in _DECODERS]


def decode_to_file(data: bytes, label: str, file: IO[bytes], limit: int, cut: bool) -> bool:
    """Replaces the file's content by the data with one known coding removed. Returns whether `limit` truncated it.

    It tries each format that servers send under the label. `cut` is as for `decode_body`.
    """
    for decoder in _DECODERS[label]:
        file.seek(0)
        file.truncate()
        try:
            return bool(data) and _write_up_to(decoder(data), file, limit, cut)
        except EOFError:
            problem = "ends too early"
        except (zlib.error, brotli.error, zstandard.ZstdError):  # type: ignore[misc]  # zlib-ng's stub is wrong.
            problem = "is damaged, or is not compressed that way"
    raise BadEncoding(f"The {label} body {problem}.")


def _write_up_to(chunks: Iterator[bytes], file: IO[bytes], room: int, cut: bool) -> bool:
    try:
        for chunk in chunks:
            file.write(chunk[:room])
            if (room := room - len(chunk)) < 0:
                return True
    except EOFError:
        if not cut:
            raise
    return False


def _inflate(data: bytes, at: int = 0) -> Generator[bytes, None, int]:
    """Decodes one raw deflate stream, and returns where it ended. As in browsers, no checksum after it is read."""
    stream = zlib.decompressobj(-zlib.MAX_WBITS)
    while not stream.eof:
        step = data[at : at + _STEP]
        chunk = stream.decompress(step, _OUTPUT_BYTES)
        if not step and not chunk and not stream.eof:
            raise EOFError
        at += len(step) - len(stream.unused_data if stream.eof else stream.unconsumed_tail)
        yield chunk
    return at


def _gzip(data: bytes) -> Iterator[bytes]:
    """Decodes every member. What follows the last is ignored."""
    at = 0
    while not at or data.startswith(_GZIP_MAGIC, at):
        at = (yield from _inflate(data, _after_gzip_header(data, at))) + 8


def _after_gzip_header(data: bytes, start: int) -> int:
    """Returns where a member's deflate stream begins (RFC 1952, section 2.3)."""
    flags, at = int.from_bytes(data[start + 3 : start + 4]), start + 10
    if flags & 0x04:  # Extra fields.
        at += 2 + int.from_bytes(data[at : at + 2], "little")
    for text in (0x08, 0x10):  # A name and a comment.
        if flags & text:
            at = data.find(0, at) + 1 or len(data)
    return at + (flags & 0x02)  # The header's checksum takes two bytes.


def _brotli(data: bytes) -> Iterator[bytes]:
    """Decodes brotli. The library refuses bytes after the end, so a step that fails is retried one byte at a time."""
    yielded = steps = 0
    try:
        for steps, chunk in _brotli_steps(data[at : at + _STEP] for at in range(0, len(data), _STEP)):  # noqa: B007
            yielded += len(chunk)
            yield chunk
    except brotli.error:
        good = max(steps - 1, 0) * _STEP
        single_bytes = (data[at : at + 1] for at in range(good, min(good + 2 * _STEP, len(data))))
        for _, chunk in _brotli_steps(iter([data[:good], *single_bytes])):
            yield chunk[yielded:]
            yielded = max(yielded - len(chunk), 0)


def _brotli_steps(steps: Iterator[bytes]) -> Iterator[tuple[int, bytes]]:
    """Yields chunks of output, each with the number of steps taken so far."""
    stream = brotli.Decompressor()
    for taken, step in enumerate(steps, 1):
        yield taken, (chunk := stream.process(step, output_buffer_limit=_OUTPUT_BYTES))
        while not stream.is_finished() and (chunk or not stream.can_accept_more_data()):
            yield taken, (chunk := stream.process(b"", output_buffer_limit=_OUTPUT_BYTES))
        if stream.is_finished():
            return
    raise EOFError


def _zstd(data: bytes) -> Iterator[bytes]:
    """Decodes every frame. What follows the last is ignored."""
    decompressor, at = zstandard.ZstdDecompressor(), 0
    while not at or _ZSTD_MAGIC.match(data, at):
        stream = decompressor.decompressobj()
        while not stream.eof:
            if not (step := data[at : at + _ZSTD_STEP]):
                raise EOFError
            yield stream.decompress(step)
            at += len(step) - len(stream.unused_data)


def _gzip_or_zlib(data: bytes) -> Iterator[bytes]:
    if _GZIP_MAGIC.startswith(data[:3]):
        return _gzip(data)
    zlib.decompressobj().decompress(data[:2])  # Checks the wrapper of RFC 1950.
    return _inflate(data, 2)


_DECODERS: dict[str, Sequence[Callable[[bytes], Iterator[bytes]]]] = {
    "gzip": [_gzip_or_zlib],
    "x-gzip": [_gzip_or_zlib],
    "deflate": [_gzip_or_zlib, _inflate],
    "br": [_brotli],
    "zstd": [_zstd],
}
