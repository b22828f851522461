"""The `orders` format. The key is the host, and the `priority` header is what the frontier obeys."""

import msgspec
from msgspec.structs import replace

from crawlpipe.model.frontier_messages import FrontierMessage, ReplayedOrder, Verdict
from crawlpipe.model.messages import Message, Record, version_headers
from crawlpipe.model.orders import Links, Order

MAX_PRIORITY = 1e12

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(FrontierMessage).decode


def order_of(message: FrontierMessage) -> Order | None:
    """Returns the order that a message asks for, if any. For links, that is their template."""
    return message.template if isinstance(message, Links) else message if isinstance(message, Order) else None


def orders_message(message: FrontierMessage) -> Message:
    host = message.template.host if isinstance(message, Links) else message.host
    order = order_of(message)
    headers = [("priority", _decimal(order.priority))] if order else []
    return Message("orders", host, _encode(message), host, [*version_headers(_fits_format_1(message)), *headers])


def _fits_format_1(message: FrontierMessage) -> bool:
    if isinstance(message, Verdict):
        order = message.prerequisite
        return message.session is None and not message.awaits_stage and (order is None or order.fits_format_1)
    order = message.order if isinstance(message, ReplayedOrder) else order_of(message)
    return order is None or order.fits_format_1


def decode_frontier_message(record: Record) -> FrontierMessage:
    """Decodes a record, and applies its `priority` header. Raises ValueError if it is not in this format."""
    try:
        message: FrontierMessage = _decode(record.value or b"")
    except RecursionError:
        raise ValueError("the message is nested too deeply") from None
    if (order := order_of(message)) is None:
        return message
    priority = order.priority if (header := record.header("priority")) is None else float(header)
    if not abs(priority) <= MAX_PRIORITY:
        raise ValueError(f"the priority {priority} is out of range")
    if priority == order.priority:
        return message
    order = replace(order, priority=priority)
    return replace(message, template=order) if isinstance(message, Links) else order


def _decimal(number: float) -> bytes:
    text = repr(float(number))
    return (f"{number:.20f}" if "e" in text else text).encode()
