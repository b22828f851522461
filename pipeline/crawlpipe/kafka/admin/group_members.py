"""Which workers are alive, and what each of them owns."""

from collections.abc import Iterable
from functools import partial

from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment

from crawlpipe.kafka.cluster import Cluster
from crawlpipe.kafka.retry import MAX_ADMIN_SECONDS, with_retries
from crawlpipe.model.stages import Stage


async def live_workers(cluster: Cluster, stages: Iterable[Stage]) -> dict[str, dict[str, list[int]]]:
    """Returns each worker's partitions, by stage. A worker that has died is listed until its session times out."""
    workers: dict[str, dict[str, list[int]]] = {}
    async with cluster.admin() as admin:
        for stage in stages:
            describe = partial(admin.describe_consumer_groups, [cluster.group(stage.name)])
            (response,) = await with_retries(describe, MAX_ADMIN_SECONDS)
            for group in response.to_object()["groups"]:
                for member in group["members"]:
                    name = member["client_id"].removeprefix("crawlpipe-")
                    workers.setdefault(name, {})[stage.name] = _partitions(member["member_assignment"])
    return dict(sorted(workers.items()))


def _partitions(assignment: bytes) -> list[int]:
    topics = ConsumerProtocolMemberAssignment.decode(assignment).assignment if assignment else []
    return sorted(number for _, numbers in topics for number in numbers)
