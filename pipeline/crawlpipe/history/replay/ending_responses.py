"""Finds the one response in `fetched` that stands for each of a crawl's finished orders."""

import sqlite3
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from crawlpipe.frontier.records import Entry, FinalVerdict
from crawlpipe.history.log.decode import frontier_message_in, response_head_of
from crawlpipe.history.log.frontier_entries import FrontierEntries, confirmed_success
from crawlpipe.model.frontier_messages import Verdict
from crawlpipe.model.messages import Record
from crawlpipe.model.responses import Response

ENDINGS_SCHEMA = """
CREATE TABLE named (grp TEXT, part INTEGER, at INTEGER, entry TEXT);
CREATE INDEX named_by_result ON named (grp, part, at);
CREATE TABLE winners (entry TEXT PRIMARY KEY, key TEXT, turn INTEGER, dispatch_id TEXT);
CREATE INDEX winners_by_turn ON winners (key, turn, dispatch_id);
CREATE TABLE selected (entry TEXT PRIMARY KEY, part INTEGER, at INTEGER, UNIQUE (part, at));
"""


class Stored(NamedTuple):
    """A record of `fetched`, with its order's entry and the context to classify it with."""

    record: Record
    response: Response
    entry: Entry
    context: Any


def standing_verdict(entry: Entry) -> FinalVerdict | None:
    """Returns the verdict on the response that stands for the order. A pass's 304 has no page to classify."""
    return confirmed_success(entry) or entry.final_verdict


class EndingResponses:
    """After a crash a turn can have two responses. The entry names a result, and that result's verdict the winner."""

    def __init__(self, entries: FrontierEntries, database: sqlite3.Connection) -> None:
        self._entries, self._run = entries, database.execute

    async def load(self) -> None:
        for key, entry in self._entries:
            if verdict := standing_verdict(entry):
                self._run("INSERT INTO named VALUES (?, ?, ?, ?)", (verdict.group.value, *verdict.result, key))
        reader = self._entries.reader
        await reader.for_each(await reader.retained("orders"), self._add_winner)

    def select(self, record: Record) -> Stored | None:
        """Returns the record if it is the first copy of such a response. It may be asked about one again."""
        response = response_head_of(self._entries.crawl, record)
        if response is None or (key := self._selected_for(record, response)) is None:
            return None
        entry = self._entries.by_key(key)
        assert entry is not None
        if confirmed_success(entry):  # The order's id, seed and redirects are this pass's.
            response = replace(response, turn=replace(response.turn, order=entry.order))
            body = (record.value or b"").partition(b"\n")[2]
            record = record._replace(value=b"\n".join((msgspec.json.encode(response), body)))
        return Stored(record, response, entry, response.turn.order.context)

    def _add_winner(self, record: Record) -> None:
        verdict = frontier_message_in(record)
        if isinstance(verdict, Verdict) and verdict.key.startswith(f"{self._entries.crawl.id} "):
            self._run(
                "INSERT OR IGNORE INTO winners SELECT entry, ?, ?, ? FROM named WHERE grp = ? AND part = ? AND at = ?",
                (verdict.key, verdict.turn, verdict.dispatch_id, verdict.group.value, *verdict.result),
            )

    def _selected_for(self, record: Record, response: Response) -> str | None:
        if key := self._won_for(response) or self._last_turn_of(response):
            self._run("INSERT OR IGNORE INTO selected VALUES (?, ?, ?)", (key, *record.place))
        row = key and self._run("SELECT entry FROM selected WHERE part = ? AND at = ?", record.place).fetchone()
        return row[0] if row else None

    def _won_for(self, response: Response) -> str | None:
        turn, query = response.turn, "SELECT entry FROM winners WHERE key = ? AND turn = ? AND dispatch_id = ?"
        row = self._run(f"{query} ORDER BY entry != key", (turn.key, turn.number, turn.dispatch_id)).fetchone()
        return row[0] if row else None

    def _last_turn_of(self, response: Response) -> str | None:
        """Returns its entry's key if it is of the last turn, and `orders` no longer holds the verdict."""
        turn = response.turn
        if self._run("SELECT 1 FROM winners WHERE entry = ?", (turn.key,)).fetchone():
            return None
        entry = self._entries.by_key(turn.key)
        is_last = entry and (entry.order.id, entry.turn - 1) == (turn.order.id, turn.number)
        return turn.key if is_last and entry and entry.final_verdict and not confirmed_success(entry) else None
