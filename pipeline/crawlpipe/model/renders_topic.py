"""The `renders` format. The key is the page's host, and bodies stay in `fetched`."""

import msgspec
from msgspec import Struct

from crawlpipe.model.messages import Message, PartitionOffset, version_headers
from crawlpipe.model.orders import derive_id
from crawlpipe.model.responses import Response

RENDERS_TOPIC = "renders"


class RenderJob(Struct, frozen=True, tag="job"):
    """A page that is parked until it is rendered."""

    id: str
    crawl: str
    incarnation: int
    revision: int
    host: str
    key: str
    turn: int  # The one that the render's verdict is on.
    source: PartitionOffset


class ResourceAnswer(Struct, frozen=True, omit_defaults=True, tag="answer"):
    """How an order for a resource has ended."""

    job: str
    ask: str
    reason: str
    source: PartitionOffset | None = None  # The response to give to the browser, if there is one.
    failed: bool = False  # As in `MissedResource`.
    private: bool = False  # No other page may get it.


class RenderDone(Struct, frozen=True, tag="done"):
    """Spares a job from a second render. Offsets cannot, since none is committed past a slow job."""

    job: str


RendersMessage = RenderJob | ResourceAnswer | RenderDone
_decode = msgspec.json.Decoder(RendersMessage).decode


def decode_renders(value: bytes | None) -> RendersMessage:
    """Decodes a record's value. Raises ValueError if it is not in this format."""
    try:
        message: RendersMessage = _decode(value or b"")
    except RecursionError:
        raise ValueError("the message is nested too deeply") from None
    return message


def job_id(response: Response) -> str:
    """Returns the same id for a page's response and for its render."""
    return derive_id(response.turn.key, response.turn.dispatch_id)


def job_for(response: Response, source: PartitionOffset) -> RenderJob:
    turn, order = response.turn, response.turn.order
    return RenderJob(
        job_id(response), order.crawl, order.incarnation, order.revision, order.host, turn.key, turn.number + 1, source
    )


def renders_message(host: str, message: RendersMessage) -> Message:
    return Message(RENDERS_TOPIC, host, msgspec.json.encode(message), host, version_headers(fits_format_1=False))
