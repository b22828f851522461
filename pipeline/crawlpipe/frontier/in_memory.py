"""A frontier that is kept nowhere, for `crawlpipe try`."""

from crawlpipe.frontier.frontier import Frontier
from crawlpipe.frontier.store import Store


def frontier_in_memory() -> Frontier:
    """Returns an empty frontier. It had no earlier owner, so a host's first request waits for no delay."""
    return Frontier(Store(), partition=0, opened_at=0.0)
