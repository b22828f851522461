"""Finds the verdicts that ended a crawl's pages, without parsing any result."""

import sqlite3
from collections.abc import Iterator

import msgspec

from crawlpipe.frontier.records import FinalVerdict, meta_prefix, rounds_prefix
from crawlpipe.history.log.decode import frontier_message_in
from crawlpipe.history.log.filters import ResultFilter
from crawlpipe.history.log.reader import LogReader
from crawlpipe.history.log.state_records import decode_state
from crawlpipe.model.frontier_messages import Verdict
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


_decode_entry_head = msgspec.json.Decoder(_EntryHead).decode


class PageVerdicts:
    def __init__(self, database: sqlite3.Connection, crawl_id: str, wanted: ResultFilter) -> None:
        self._database, self._crawl_id, self._wanted = database, crawl_id, wanted
        self._prefix, self.has_earlier_rounds = f"{crawl_id} ".encode(), False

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

    async def load_replaced(self, reader: LogReader) -> None:
        """After `load`, adds those that ended an order before it was reopened. Only `orders` has them."""
        if self._database.execute("SELECT 1 FROM reopened").fetchone():
            await reader.for_each(await reader.retained("orders"), self._add_replaced)

    def add_from_frontier(self, record: Record) -> None:
        if record.key and record.key.startswith(self._prefix):
            decode_state(record, self._add_entry)

    def _add_entry(self, key: str, value: bytes) -> None:
        if key.startswith(meta_prefix(self._crawl_id)):
            return
        entry = _decode_entry_head(value)
        if entry.first_id:
            self._database.execute("INSERT OR REPLACE INTO reopened VALUES (?, ?)", (key, entry.turn))
        if entry.first_turn:
            key, self.has_earlier_rounds = f"{key} from {entry.first_turn}", True
        if entry.first_id:  # The topic may still hold how it ended before it was reopened.
            self._database.execute("DELETE FROM verdicts WHERE key = ?", (key,))
        if entry.final_verdict:
            self._add(key, entry.final_verdict, entry.order.host)

    def _add_round(self, record: Record) -> None:
        verdict = frontier_message_in(record)
        if isinstance(verdict, Verdict) and verdict.key.startswith(rounds_prefix(self._crawl_id)):
            self._add_turn(verdict)

    def _add_replaced(self, record: Record) -> None:
        verdict, query = frontier_message_in(record), "SELECT 1 FROM reopened WHERE key = ? AND turns > ?"
        if isinstance(verdict, Verdict) and self._database.execute(query, (verdict.key, verdict.turn)).fetchone():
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
