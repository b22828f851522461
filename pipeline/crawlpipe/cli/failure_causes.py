"""Tells the user why a crawl has no successful page or could not log in, with examples from its latest results."""

import time
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from crawlpipe.kafka.admin.offsets import ByPartition
from crawlpipe.kafka.consume.topic_reader import open_reader, read_range
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Record, rfc3339
from crawlpipe.model.sessions import LOGIN_FAILURES
from crawlpipe.monitoring.crawl_status import CrawlStatus
from crawlpipe.runtime.logs import tell_user

MAX_CAUSES = 3
MAX_RECORDS_BACK = 100  # On each partition, so that the cost does not grow with the cluster's other crawls.


class _Cause(msgspec.Struct, frozen=True):
    url: str
    reason: str
    detail: str | None = None
    retry_at: str | None = None

    def __str__(self) -> str:
        return f"{self.url}: {self.reason}. {self.detail or ''}".rstrip()


async def report_retry_causes(pipeline: Pipeline, name: str) -> None:
    """Reports delayed retries until a page succeeds. No count shows that of a robots.txt, though all pages wait."""
    topic, reported = Group.RETRY_LATER.topic, set[str]()
    starts, _ = await _latest_offsets(pipeline, topic)
    async with open_reader(pipeline.cluster, topic, starts, wait=0.5) as reader:
        while len(reported) < MAX_CAUSES:
            if _has_any_page(pipeline.progress.summary(pipeline.crawls.named(name).id).totals):
                return
            for cause in _causes(await reader.read(1.0), name):
                if cause.reason not in reported and (cause.retry_at or "") > rfc3339(time.time()):
                    reported.add(cause.reason)
                    tell_user(f"{cause} It will be tried again.")


async def report_failure_causes(pipeline: Pipeline, status: CrawlStatus) -> None:
    """Reports examples of the commonest reasons if no page succeeded, and of failed logins in any case."""
    counts = status.totals[Group.FAILURE] | status.totals[Group.DISREGARD]
    any_page = _has_any_page(status.totals)
    logins = [reason for reason in LOGIN_FAILURES if reason in counts]
    if (any_page and not logins) or not status.done:
        return
    examples = await _examples(pipeline, status.name)
    reasons = sorted(counts.keys() & examples.keys() - {"redirected"}, key=lambda reason: (-counts[reason], reason))
    if not any_page:
        tell_user(f"No page was successful. `crawlpipe explain URL --name {status.name}` says more of any one.")
    for reason in [each for each in reasons if each in logins or not any_page][:MAX_CAUSES]:
        tell_user(f"  {examples[reason]}")
    if logins:
        command = f"crawlpipe requeue {status.name} --group failure --config FILE"
        tell_user(f"A rerun does not try those pages again. With the right login in FILE, `{command}` does.")
    if not any_page and "blocked_address" in reasons[:MAX_CAUSES]:
        command = f"crawlpipe requeue {status.name} --reason blocked_address --allow-network CIDR"
        tell_user(f"A rerun does not try blocked addresses again, even if they are open now. `{command}` does.")


def _has_any_page(totals: Mapping[str, Mapping[str, int]]) -> bool:
    """Whether a page was read, or has answered that it is unchanged."""
    return bool(totals[Group.SUCCESSFUL]) or "not_modified" in totals[Group.DISREGARD]


async def _examples(pipeline: Pipeline, name: str) -> dict[str, _Cause]:
    examples: dict[str, _Cause] = {}
    for topic in (Group.DISREGARD.topic, Group.FAILURE.topic):
        async for records in read_range(pipeline.cluster, topic, *await _latest_offsets(pipeline, topic)):
            pages = (record for record in records if record.header("purpose") == b"page")
            examples.update((cause.reason, cause) for cause in _causes(pages, name))
    return examples


async def _latest_offsets(pipeline: Pipeline, topic: str) -> tuple[ByPartition, ByPartition]:
    starts, ends = await pipeline.offsets.starts(topic), await pipeline.offsets.ends(topic)
    return {partition: max(starts[partition], end - MAX_RECORDS_BACK) for partition, end in ends.items()}, ends


def _causes(records: Iterable[Record], name: str) -> Iterator[_Cause]:
    for record in records:
        if record.value and record.header("crawl") == name.encode():
            yield msgspec.json.decode(record.value, type=_Cause)
