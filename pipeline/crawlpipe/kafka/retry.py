"""Retries metadata and admin requests on retriable errors, such as a broker's restart or a change of leader."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiokafka.errors import KafkaError, KafkaTimeoutError, NoError

from crawlpipe.kafka.errors import BrokerUnreachable, requires_acl

BACKOFF_SECONDS = 0.1
MAX_ADMIN_SECONDS = 15.0

_T = TypeVar("_T")


async def with_retries(request: Callable[[], Awaitable[_T]], seconds: float = math.inf) -> _T:
    """Retries a request for up to `seconds`. The admin client picks any broker, even a dead one, and never retries."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            with requires_acl("Describe"):
                return await request()
        except (KafkaError, TimeoutError) as error:
            # aiokafka reports an error in one partition of a group's offsets as NoError.
            if not (isinstance(error, KafkaTimeoutError | TimeoutError | NoError) or error.retriable):
                raise
            if time.monotonic() > deadline:
                message = f"The brokers do not answer at the addresses that they advertise ({error})."
                raise BrokerUnreachable(message) from None
            await asyncio.sleep(BACKOFF_SECONDS)
