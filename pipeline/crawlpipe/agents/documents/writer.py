"""Writes the documents agent's checkpoints, and keeps their orders out of the transaction.

The fetch agent waits until it has applied `orders` up to that topic's end. It would never reach a transaction's marker
there, and an open transaction would hide the links behind it. An order that is sent twice is dropped as known.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from crawlpipe.agents.documents.partition_loop import Transactions
from crawlpipe.model.messages import Message, PartitionOffset, Producer


class DocumentsWriter:
    def __init__(self, transactions: Transactions, plain: Producer) -> None:
        self._transactions, self._plain = transactions, plain

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Producer]:
        async with self._transactions.transaction() as transactional:
            yield _OrdersApart(transactional, self._plain)


class _OrdersApart:
    def __init__(self, transactional: Producer, plain: Producer) -> None:
        self._transactional, self._plain, self.limit = transactional, plain, transactional.limit

    async def publish(self, messages: Sequence[Message]) -> list[PartitionOffset]:
        orders = iter(await self._plain.publish([each for each in messages if each.topic == "orders"]))
        others = iter(await self._transactional.publish([each for each in messages if each.topic != "orders"]))
        return [next(orders if each.topic == "orders" else others) for each in messages]
