"""The judge of documents must be able to fail."""

import pytest

from tests.faults.index_crawls import CALM
from tests.faults.index_judge import Change, Document, Finish, judge_compacted, judge_documents, site_documents
from tests.faults.judge import Report

BEGAN = {CALM: [0, 10, 20], "faulty": [0, 10, 20]}
NAMES = ("added", "changed", "removed", "unchanged", "withheld")
COUNTS = [dict(zip(NAMES, each, strict=True)) for each in [(11, 0, 0, 0, 0), (3, 2, 4, 5, 0), (4, 2, 2, 6, 0)]]
OTHER = Document("Title", "sha256:other", ())

NOT_THE_SITES = "documents of the run without faults that are not the site's"
DIFFERS = "documents that differ at `finished` from the run without faults"
LATE = "changes written after `finished`"
MISCOUNTS = "`finished` events with wrong counts of documents"
TWICE = "changes written twice, or under the wrong name"


def flawless_changes(crawl):
    before = {}
    for number, began in enumerate(BEGAN[crawl]):
        after = site_documents(number)
        for name in sorted(before.keys() | after.keys()):
            kind = "added" if name not in before else "changed" if name in after else "removed"
            if before.get(name) != after.get(name):
                yield Change(crawl, name, kind, after.get(name), began + 1)
        before = after


def broken(name=None, edit=None, crawl="faulty", edit_finish=lambda finish: [finish]):
    """Judges two flawless crawls, but for a page's change in the last pass of one, or for that pass's event."""
    changes = [each for crawl in BEGAN for each in flawless_changes(crawl)]
    edited = [
        new for old in changes for new in (edit(old) if (old.crawl, old.name, old.at) == (crawl, name, 21) else [old])
    ]
    *finishes, last = (Finish(crawl, n, COUNTS[n], at + 5) for crawl in BEGAN for n, at in enumerate(BEGAN[crawl]))
    judge_documents(report := Report(), BEGAN, edited, finishes + edit_finish(last))
    return list(report.broken)


def with_document(**fields):
    return lambda change: [change._replace(document=change.document._replace(**fields))]


@pytest.mark.parametrize(
    ("name", "edit", "breaches"),
    [
        ("0/a-copy", lambda change: [change], []),
        ("0/a-copy", with_document(title="Other"), [DIFFERS]),
        ("0/a-copy", with_document(digest="sha256:other"), [DIFFERS]),
        ("0/a-copy", with_document(aliases=()), [DIFFERS]),
        ("0/a-copy", lambda change: [], [DIFFERS, MISCOUNTS]),
        ("1/c-canonical", lambda change: [], [DIFFERS, MISCOUNTS]),
        ("0/a-copy", lambda change: [change._replace(at=26)], [DIFFERS, LATE, MISCOUNTS]),
        ("0/a-copy", lambda change: [change, change._replace(document=OTHER, at=26)], [LATE]),
        ("0/a-copy", lambda change: [change, change], [TWICE]),
        ("1/c-canonical", lambda change: [change, change], [TWICE]),
        ("0/a-copy", lambda change: [change._replace(kind="added")], [TWICE]),
    ],
)
def test_each_wrong_change_is_found(name, edit, breaches):
    assert broken(name, edit) == breaches


def test_the_run_without_faults_must_have_the_sites_documents():
    assert broken("0/a-copy", with_document(aliases=()), CALM) == [NOT_THE_SITES, DIFFERS]


@pytest.mark.parametrize(
    ("edit", "breaches"),
    [
        (lambda finish: [finish, finish._replace(at=40)], []),
        (lambda finish: [], ["passes with no finished event"]),
        (lambda finish: [finish, finish._replace(counts=COUNTS[1], at=40)], [MISCOUNTS]),
        (lambda finish: [finish._replace(at=20.5), finish], [DIFFERS, LATE, MISCOUNTS]),
    ],
)
def test_each_wrong_event_is_found(edit, breaches):
    assert broken(edit_finish=edit) == breaches


@pytest.mark.parametrize(
    ("edit", "count"),
    [
        (lambda left: left, 0),
        (lambda left: left[1:], 1),
        (lambda left: left + left[:1], 1),
        (lambda left: [left[0]._replace(document=OTHER), *left[1:]], 2),
    ],
)
def test_compaction_must_leave_the_documents_of_the_last_pass(edit, count):
    left = [Change("faulty", name, "added", document, 0) for name, document in site_documents(1).items()]
    judge_compacted(report := Report(), {"faulty": [0, 10]}, edit(left))
    assert sum(map(len, report.broken.values())) == count
