"""Encodes dispositions as messages, and writes them in a safe order."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar, cast

import msgspec
import orjson
from msgspec.structs import replace

from crawlpipe.agents.disposition.build import Disposition, error_disposition
from crawlpipe.model.document_updates import update_message
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.limits import MAX_BYTES, MAX_MESSAGE_BYTES
from crawlpipe.model.messages import Message, Producer, version_headers
from crawlpipe.model.orders_topic import orders_message
from crawlpipe.model.renders_topic import renders_message
from crawlpipe.model.responses import PendingRedirect
from crawlpipe.model.result_fields import ContentFields
from crawlpipe.model.settings import CrawlSettings

# In this order, when a result is too large for a message.
_CUT_TO_FIT = ("body", "body_base64", "links", "headers", "main_text")
# A seed may hold integers that are too large for orjson, and msgspec escapes markup in under half of its time.
_BY_MSGSPEC = ("seed_id", "meta", "body")
_T = TypeVar("_T", bound=Disposition | PendingRedirect)


class Outgoing(NamedTuple):
    """What is written for one record. With a verdict, the first message is its result."""

    messages: Sequence[Message]
    verdict: Verdict | None = None
    job: Message | None = None  # It leads to the next verdict, which must not overtake this one.


async def publish(producer: Producer, batch: Sequence[Outgoing]) -> None:
    """Writes the messages, and once they are acknowledged the verdicts. That makes the end of a crawl exact."""
    offsets = await producer.publish([message for outgoing in batch for message in outgoing.messages])
    verdicts, index = [], 0
    for outgoing in batch:
        if outgoing.verdict:
            verdicts.append(orders_message(replace(outgoing.verdict, result=offsets[index])))
        index += len(outgoing.messages)
    await producer.publish(verdicts)
    if jobs := [outgoing.job for outgoing in batch if outgoing.job]:
        await producer.publish(jobs)


def encode(classified: _T, settings: CrawlSettings, limit: int) -> tuple[_T | Disposition, Outgoing]:
    """Returns what will be published, typed and encoded: a failure if a processor's `data` is no JSON or too large.

    Call it before any other processor runs, since a processor may share one `data` dict between pages.
    """
    try:
        return classified, _outgoing(classified, limit)
    except Exception as error:
        failure = error_disposition(classified.response, classified.source, error, settings)
        return failure, _outgoing(failure, limit)


def with_encoded_body(content: ContentFields) -> ContentFields:
    """Does the slow part of `encode` ahead of it. Only `encode` can then read the field `body`."""
    return (
        content | {"body": cast(str, msgspec.Raw(msgspec.json.encode(content["body"])))} if content["body"] else content
    )


def _outgoing(classified: Disposition | PendingRedirect, limit: int) -> Outgoing:
    host = classified.response.order.host
    if isinstance(classified, PendingRedirect):
        value = msgspec.json.encode(classified)
        if len(value) > limit:
            raise ValueError(f"the data and records make a message of {len(value)} bytes, and the limit is {limit}")
        version = version_headers(classified.response.fits_format_1 and not classified.records)
        return Outgoing([Message("redirects", host, value, host, version)])
    result = cast(dict[str, Any], classified.result)
    headers = [(name, result[name].encode()) for name in ("crawl", "reason", "purpose")]
    was_whole, verdict = not result["truncated"], classified.verdict
    message = Message(result["group"].topic, result["url"], _fit(result, limit), host, headers)
    if (was_whole and result["truncated"] and verdict.group.final and verdict.label) or verdict.cuts.get(
        MAX_BYTES, 0
    ) > limit:
        others = {setting: value for setting, value in verdict.cuts.items() if setting != MAX_BYTES}
        verdict = replace(verdict, cuts={**others, MAX_MESSAGE_BYTES: limit})
    follow_up = [orders_message(classified.follow_up)] if classified.follow_up else []
    # An update holds less than its result, so one that does not fit belongs to a result that is marked as cut.
    update = update_message(classified.page_update) if classified.page_update else None
    updates = [update] if update and len(update.value or b"") <= limit else []
    messages = [message, *map(orders_message, classified.links), *follow_up, *updates]
    if classified.for_renders is None:
        return Outgoing(messages, verdict)
    resource = classified.response.order.resource
    told = renders_message(resource.page_host if resource else host, classified.for_renders)
    return Outgoing(messages, verdict, told) if verdict.awaits_stage else Outgoing([*messages, told], verdict)


def _fit(result: dict[str, Any], limit: int) -> bytes:
    """Cuts the result, in place, until its JSON is within the limit. Returns that JSON."""
    if len(value := _json(result)) > limit and isinstance(result["body"], msgspec.Raw):
        result["body"] = msgspec.json.decode(result["body"])
    for name in _CUT_TO_FIT:
        while len(value) > limit and (whole := result[name]):
            share = 1 - (len(value) - limit) / len(orjson.dumps(whole))
            result[name], result["truncated"] = whole[: max(0, int(len(whole) * share * 0.99) // 4 * 4)], True
            value = _json(result)
    if len(value) > limit:
        raise ValueError(f"the data and records make a result of {len(value)} bytes, and the limit is {limit}")
    return value


def _json(result: dict[str, Any]) -> bytes:
    fragments = {name: orjson.Fragment(msgspec.json.encode(result[name])) for name in _BY_MSGSPEC}
    return orjson.dumps(result | fragments, option=orjson.OPT_NON_STR_KEYS)
