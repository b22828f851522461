"""Tells an outage of the worker's own network from outages of the hosts that it crawls."""

import logging

from crawlpipe.agents.disposition.outages import is_miss
from crawlpipe.model.responses import Response
from crawlpipe.model.turns import Turn

MIN_SILENT_HOSTS = 3
MAX_UNCHECKED_SECONDS = 600.0  # Hosts that nothing has asked for this long, as after a cancel, prove nothing any more.

log = logging.getLogger(__name__)


class NetworkWatch:
    """The network is down from when three hosts that were answering have all gone silent, until any host answers."""

    def __init__(self) -> None:
        self._silent: set[str] = set()  # Hosts that have gone silent since the last answer from anywhere.
        self._last_miss = 0.0  # Of one of them.

    @property
    def is_down(self) -> bool:
        return len(self._silent) >= MIN_SILENT_HOSTS

    def observe(self, response: Response, now: float) -> bool:
        """Notes how a turn ended. Returns whether it got no answer because the network is down."""
        exchange, turn = response.exchange, response.turn
        if exchange is None:
            return False
        if now > self._last_miss + MAX_UNCHECKED_SECONDS and turn.order.host not in self._silent:
            self._silent.clear()
        was_down = self.is_down
        if exchange.status is not None or not is_miss(response):
            self._silent.clear()
            if was_down:
                log.warning("This worker's network is back: %s has answered.", turn.order.host)
        elif not was_down and _was_answering(turn):
            self._silent.add(turn.order.host)
            if self.is_down:
                hosts = ", ".join(sorted(self._silent))
                log.warning("This worker's network seems down: %s went silent together. Its crawls wait.", hosts)
        if turn.order.host in self._silent:
            self._last_miss = now
        return self.is_down


def _was_answering(turn: Turn) -> bool:
    """Whether its origin answered until now, or until the network went down, as an earlier worker may have seen."""
    return turn.outage.offline if turn.outage else turn.served and not turn.last_miss
