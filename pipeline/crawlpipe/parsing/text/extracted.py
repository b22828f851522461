"""What comes of reading a body's main text."""

from typing import NamedTuple

from crawlpipe.model.result_fields import MetadataFields

MAX_TEXT_BYTES = 16 * 2**20  # A small PDF can hold any amount, and all of it would come to the worker.


class Extracted(NamedTuple):
    text: str | None  # Empty if the body is known to hold none, and None if it could not be read.
    metadata: MetadataFields | None = None
    title: str | None = None  # Set where finding the links gives none, as for a PDF.
    detail: str | None = None  # Why there is no text, as a sentence for people.


def unread(why: str) -> Extracted:
    return Extracted(None, detail=f"The main text was not read. {why}")


TOO_LONG = unread(f"It is longer than {MAX_TEXT_BYTES:,} bytes.")
