"""Judges the topic `documents` as a `read_committed` consumer sees it. All times are the broker's."""

import math
from collections import Counter, defaultdict
from typing import NamedTuple

from tests.faults.index_crawls import CALM
from tests.faults.index_site import EDITIONS, documents_of
from tests.faults.sites import digest


class Document(NamedTuple):
    title: str
    digest: str
    aliases: tuple[str, ...]


class Change(NamedTuple):
    crawl: str
    name: str  # The page's, from the record's key.
    kind: str
    document: Document | None
    at: float


class Finish(NamedTuple):
    crawl: str
    pass_number: int
    counts: dict
    at: float


def judge_documents(report, began, changes, finishes):
    """`began` gives, by crawl, when each pass began. The changes of one key are in the topic's order."""
    by_crawl, ends = defaultdict(list), {}
    for change in changes:
        by_crawl[change.crawl].append(change)
    for finish in sorted(finishes, key=lambda each: each.at):
        ends.setdefault((finish.crawl, finish.pass_number), finish.at)
    held = {(crawl, number): _held_after(by_crawl[crawl], at) for (crawl, number), at in ends.items()}
    passes = [(crawl, number) for crawl, times in began.items() for number in range(len(times))]
    faulty = [number for crawl, number in passes if crawl != CALM]
    report.figures["passes with documents under faults"] = len(faulty)
    report.figures["refreshes under faults"] = sum(map(bool, faulty))
    report.figures["changes of documents"] = len(changes)
    report.breaches |= {
        "passes with no finished event": [each for each in passes if each not in ends],
        "documents of the run without faults that are not the site's": _differences_from_site(held),
        "documents that differ at `finished` from the run without faults": [
            (crawl, number, *each)
            for (crawl, number), documents in held.items()
            for each in _differences(documents, held.get((CALM, number), {}))
        ],
        "changes written after `finished`": [each for each in changes if _is_late(each, began, ends)],
        "`finished` events with wrong counts of documents": [each for each in finishes if _miscounts(each, held)],
        "changes written twice, or under the wrong name": list(_repeats(changes)),
    }


def judge_compacted(report, began, changes):
    """`changes` is what compaction has left. Each crawl's must be the documents of its last pass, once each."""
    found = [(each.crawl, each.name, each.document) for each in changes if each.document]
    wanted = [(crawl, *each) for crawl, times in began.items() for each in site_documents(len(times) - 1).items()]
    report.figures["documents after compaction"] = len(found)
    wrong = [*(Counter(found) - Counter(wanted)), *(Counter(wanted) - Counter(found))]
    report.breaches["documents that are wrong or missing after compaction"] = wrong


def _held_after(changes, moment):
    """Returns what a consumer holds that has applied one crawl's changes up to then."""
    latest = {each.name: each.document for each in changes if each.at <= moment}
    return {name: document for name, document in latest.items() if document}


def _differences(found, wanted):
    names = sorted(found.keys() | wanted.keys())
    return [(name, found.get(name), wanted.get(name)) for name in names if found.get(name) != wanted.get(name)]


def site_documents(edition):
    documents = documents_of(edition).items()
    return {name: Document(title, digest(text.encode()), aliases) for name, (title, text, aliases) in documents}


def _differences_from_site(held):
    return [
        (n, *each) for n in range(len(EDITIONS)) for each in _differences(held.get((CALM, n), {}), site_documents(n))
    ]


def _is_late(change, began, ends):
    number = sum(at < change.at for at in began[change.crawl]) - 1
    return change.at > ends.get((change.crawl, number), math.inf)


def _miscounts(finish, held):
    before, after = held.get((finish.crawl, finish.pass_number - 1), {}), held[finish.crawl, finish.pass_number]
    kept = before.keys() & after.keys()
    changed = sum(before[name][:2] != after[name][:2] for name in kept)
    counts = {"added": len(after) - len(kept), "changed": changed, "removed": len(before) - len(kept)}
    return finish.counts != counts | {"unchanged": len(kept) - changed, "withheld": 0}


def _repeats(changes):
    """Yields each change that leaves a consumer as it was, or whose header does not say what it does."""
    held = {}
    for change in changes:
        old, held[change.crawl, change.name] = held.get((change.crawl, change.name)), change.document
        if old == change.document or change.kind != (
            "added" if not old else "changed" if change.document else "removed"
        ):
            yield change
