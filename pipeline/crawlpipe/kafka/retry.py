"""Questions that outlast a broker's restart, or a change of leader."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from aiokafka.errors import KafkaError, KafkaTimeoutError, NoError

from crawlpipe.kafka.errors import BrokerUnreachable, requires_acl

PAUSE_SECONDS = 0.1
MAX_ADMIN_SECONDS = 15.0

_T = TypeVar("_T")


async def with_retries(ask: Callable[[], Awaitable[_T]], seconds: float = math.inf) -> _T:
    """The admin client asks a broker at random, a dead one included, and never asks twice."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            with requires_acl("Describe"):
                return await ask()
        except (KafkaError, TimeoutError) as error:
            # aiokafka reports a fault of one partition of a group's offsets as NoError.
            if not (isinstance(error, KafkaTimeoutError | TimeoutError | NoError) or error.retriable):
                raise
            if time.monotonic() > deadline:
                raise BrokerUnreachable(
                    f"The brokers do not answer at the addresses that they advertise ({error})."
                ) from None
            await asyncio.sleep(PAUSE_SECONDS)
