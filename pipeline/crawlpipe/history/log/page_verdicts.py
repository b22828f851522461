"""Finds the verdicts that ended a crawl's pages, without parsing any result."""

import sqlite3
from collections.abc import Iterator

import msgspec

from crawlpipe.frontier.records import FinalVerdict, meta_prefix, rounds_prefix
from crawlpipe.history.log.decode import frontier_message_in
from crawlpipe.history.log.filters import ResultFilter
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.log.state_records import decode_state
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.frontier_messages import LastVisit, Verdict
from crawlpipe.model.groups import Group
from crawlpipe.model.messages import Record

VERDICTS_SCHEMA = """
CREATE TABLE verdicts (key TEXT PRIMARY KEY, grp TEXT, part INTEGER, at INTEGER) WITHOUT ROWID;
CREATE TABLE turns (key TEXT, turn INTEGER, PRIMARY KEY (key, turn)) WITHOUT ROWID;
CREATE TABLE reopened (key TEXT PRIMARY KEY, turns INTEGER) WITHOUT ROWID;
"""


class _OrderHead(msgspec.Struct, gc=False):
    host: str


class _EntryHead(msgspec.Struct, gc=False):
    order: _OrderHead
    final_verdict: FinalVerdict | None = msgspec.field(default=None, name="ending")
    first_id: str | None = None
    first_turn: int = 0
    turn: int = 0
    pass_number: int = 0
    pass_turn: int = 0
    last_visit: LastVisit | None = msgspec.field(default=None, name="note")
    last_success: FinalVerdict | None = None


_decode_entry_head = msgspec.json.Decoder(_EntryHead).decode


class PageVerdicts:
    """Those of the crawl's latest pass. If another has begun meanwhile, each stands until that has replaced it."""

    def __init__(self, database: sqlite3.Connection, crawl: Crawl, wanted: ResultFilter) -> None:
        self._database, self._crawl_id, self._wanted, self._pass = database, crawl.id, wanted, crawl.latest_pass
        self._prefix, self.has_earlier_rounds = f"{crawl.id} ".encode(), False

    def take(self) -> Iterator[FinalVerdict]:
        """Yields the verdicts that were added since the last call."""
        for group, partition, offset in self._database.execute("SELECT grp, part, at FROM verdicts"):
            yield FinalVerdict(Group(group), None, (partition, offset))
        self._database.execute("DELETE FROM verdicts")

    async def load(self, reader: LogReader) -> None:
        """Adds all of them. Of an `every` seed the frontier keeps the last two rounds, and `orders` has the others."""
        await reader.for_each(await reader.retained("frontier"), self.add_from_frontier)
        if self.has_earlier_rounds:
            await reader.for_each(await reader.retained("orders"), self._add_round)

    def add_from_frontier(self, record: Record) -> None:
        if record.key and record.key.startswith(self._prefix):
            if record.value is None:
                self._remove(record.key.decode(errors="replace"))
            decode_state(record, self._decode_and_add)

    def _decode_and_add(self, key: str, value: bytes) -> None:
        if not key.startswith(meta_prefix(self._crawl_id)):
            self._add_entry(key, _decode_entry_head(value))

    def _add_entry(self, key: str, entry: _EntryHead) -> None:
        if entry.first_turn:
            key, self.has_earlier_rounds = f"{key} from {entry.first_turn}", True
        if entry.first_id and (entry.final_verdict or not entry.pass_turn):  # The topic may hold how it ended before.
            self._remove(key)
        if entry.final_verdict and self._counts(entry):
            self._add(key, entry.final_verdict, entry.order.host)

    def _counts(self, entry: _EntryHead) -> bool:
        return entry.pass_number >= self._pass.number

    def _remove(self, key: str) -> None:
        self._database.execute("DELETE FROM verdicts WHERE key = ?", (key,))

    def _add_round(self, record: Record) -> None:
        verdict = frontier_message_in(record) if record.time >= self._pass.began else None
        if isinstance(verdict, Verdict) and verdict.key.startswith(rounds_prefix(self._crawl_id)):
            self._add_turn(verdict)

    def _add_turn(self, verdict: Verdict) -> None:
        if self._is_first(verdict) and verdict.group.final:
            final = FinalVerdict(verdict.group, verdict.label, verdict.result)
            self._add(f"{verdict.key} {verdict.turn}", final, verdict.host)

    def _is_first(self, verdict: Verdict) -> bool:
        return bool(
            self._database.execute("INSERT OR IGNORE INTO turns VALUES (?, ?)", (verdict.key, verdict.turn)).rowcount
        )

    def _add(self, key: str, verdict: FinalVerdict, host: str) -> None:
        if verdict.label and self._wanted.matches_verdict(verdict, host):
            row = (key, verdict.group.value, *verdict.result)
            self._database.execute("INSERT OR REPLACE INTO verdicts VALUES (?, ?, ?, ?)", row)


class PageSuccesses(PageVerdicts):
    """The verdicts of successful visits, with the earlier ones that still stand for a page which is not gone."""

    def __init__(self, database: sqlite3.Connection, crawl: Crawl) -> None:
        super().__init__(database, crawl, ResultFilter([Group.SUCCESSFUL]))

    async def load(self, reader: LogReader) -> None:
        """In a first pass, it takes from `orders` those that ended an order before it was reopened."""
        await super().load(reader)
        if not self._pass.number and self._database.execute("SELECT 1 FROM reopened").fetchone():
            await reader.for_each(await reader.retained("orders"), self._add_replaced)

    def _add_entry(self, key: str, entry: _EntryHead) -> None:
        super()._add_entry(key, entry)
        if entry.first_id and not entry.pass_turn:
            self._database.execute("INSERT OR REPLACE INTO reopened VALUES (?, ?)", (key, entry.turn))
        if (self._pass.number or entry.pass_turn) and (visit := entry.last_visit):
            super()._remove(f"{key} earlier")
            if entry.last_success and (visit.group is Group.SUCCESSFUL or not visit.expendable):
                self._add(f"{key} earlier", entry.last_success, entry.order.host)

    def _counts(self, entry: _EntryHead) -> bool:
        return True

    def _remove(self, key: str) -> None:
        self._database.execute("DELETE FROM verdicts WHERE key IN (?, ?)", (key, f"{key} earlier"))

    def _add_replaced(self, record: Record) -> None:
        verdict, query = frontier_message_in(record), "SELECT 1 FROM reopened WHERE key = ? AND turns > ?"
        if isinstance(verdict, Verdict) and self._database.execute(query, (verdict.key, verdict.turn)).fetchone():
            self._add_turn(verdict)
