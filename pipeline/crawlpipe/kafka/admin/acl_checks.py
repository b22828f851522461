"""Asks the broker whether this user has an ACL, without using it. Each check raises AclDenied."""

from contextlib import suppress

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.errors import CoordinatorNotAvailableError, KafkaError

from crawlpipe.kafka.admin.topic_ids import topic_operations
from crawlpipe.kafka.errors import AclDenied, requires_acl
from crawlpipe.kafka.retry import MAX_ADMIN_SECONDS, with_retries

_OPERATION_BITS = {"Read": 1 << 3, "Write": 1 << 4}  # KIP-430.
_GROUP, _TRANSACTIONAL_ID = 0, 1  # The key types of a FindCoordinator request.


async def check_topic(admin: AIOKafkaAdminClient, topic: str) -> None:
    """Checks Read and Write, if the broker reports what is allowed."""
    allowed = await with_retries(lambda: topic_operations(admin._send_request, topic), MAX_ADMIN_SECONDS)
    if allowed and (denied := [name for name, bit in _OPERATION_BITS.items() if not allowed & bit]):
        raise AclDenied(" and ".join(denied), "topic", topic)


async def check_visible(admin: AIOKafkaAdminClient, topic: str) -> None:
    """Checks Describe, which Kafka does whether the topic exists or not."""
    with suppress(KafkaError), requires_acl("Describe"):
        await topic_operations(admin._send_request, topic)


async def check_group(admin: AIOKafkaAdminClient, group: str) -> None:
    await with_retries(lambda: _find_coordinator(admin, group, _GROUP), MAX_ADMIN_SECONDS)


async def check_transactional_id(admin: AIOKafkaAdminClient, name: str) -> None:
    await with_retries(lambda: _find_coordinator(admin, name, _TRANSACTIONAL_ID), MAX_ADMIN_SECONDS)


async def _find_coordinator(admin: AIOKafkaAdminClient, name: str, key_type: int) -> None:
    """Needs Describe, which Read and Write imply. So it passes a user who was given Describe alone."""
    with suppress(CoordinatorNotAvailableError):  # The broker checks the ACLs first.
        await admin.find_coordinator(name, key_type)
