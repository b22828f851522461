"""Assigns partitions to workers. One that moves to an empty disk must be restored, so as few as possible move."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

import msgspec
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata


class Claims(msgspec.Struct, frozen=True):
    owned: frozenset[int] = frozenset()  # Until this rebalance.
    stored: frozenset[int] = frozenset()  # On its disk, perhaps some way behind.


def assign_partitions(partitions: Collection[int], members: Mapping[str, Claims]) -> dict[str, list[int]]:
    """Returns even shares, by member. An owner with too many gives up those that another worker has a store of."""
    least, extra = divmod(len(partitions), len(members))
    shares: dict[str, list[int]] = {member: [] for member in sorted(members)}
    holders = Counter(partition for claims in members.values() for partition in claims.owned | claims.stored)
    free = sorted(partitions, key=lambda partition: (holders[partition], partition))
    tiers: list[Callable[[Claims], Collection[int]]] = [lambda it: it.owned, lambda it: it.stored, lambda _: partitions]
    for wanted in tiers:
        for member, share in shares.items():
            larger = sum(len(other) > least for other in shares.values() if other is not share)
            taken = [each for each in free if each in wanted(members[member])][: least + (larger < extra) - len(share)]
            share += taken
            free = [each for each in free if each not in taken]
    return shares


class StickyAssignor:
    """An assignor for aiokafka, whose own sticky one keeps its state in its class and knows nothing of stores."""

    name = "crawlpipe"

    def __init__(self, topic: str, stored: Callable[[], Collection[int]]) -> None:
        self._topic, self._stored = topic, stored
        self._owned: frozenset[int] = frozenset()

    def metadata(self, topics: Collection[str]) -> ConsumerProtocolMemberMetadata:
        claims = Claims(self._owned, frozenset(self._stored()))
        return ConsumerProtocolMemberMetadata(0, list(topics), msgspec.json.encode(claims))

    def assign(self, cluster: Any, members: Mapping[str, Any]) -> dict[str, ConsumerProtocolMemberAssignment]:
        claims = {member: msgspec.json.decode(each.user_data, type=Claims) for member, each in members.items()}
        shares = assign_partitions(cluster.partitions_for_topic(self._topic) or (), claims)
        topics = {member: [(self._topic, sorted(share))] for member, share in shares.items()}
        return {member: ConsumerProtocolMemberAssignment(0, each, b"") for member, each in topics.items()}

    def on_assignment(self, assignment: ConsumerProtocolMemberAssignment) -> None:
        self._owned = frozenset(each.partition for each in assignment.partitions())
