"""Tells an outage of the worker's own network from outages of the hosts that it crawls."""

import logging

from crawlpipe.model.responses import Response

MIN_SILENT_HOSTS = 3

log = logging.getLogger(__name__)


class NetworkWatch:
    """The network is down from when three hosts that were answering have all gone silent, until any host answers."""

    def __init__(self) -> None:
        self._silent: set[str] = set()  # Hosts that have gone silent since the last answer from anywhere.

    @property
    def is_down(self) -> bool:
        return len(self._silent) >= MIN_SILENT_HOSTS

    def observe(self, response: Response) -> bool:
        """Notes how a turn ended. Returns whether it got no answer because the network is down."""
        exchange, turn, was_down = response.exchange, response.turn, self.is_down
        if exchange is None:
            return False
        if exchange.status is not None:
            self._silent.clear()
            if was_down:
                log.warning("This worker's network is back: %s has answered.", turn.order.host)
        elif not was_down and turn.served and not (turn.outage or turn.last_miss):
            self._silent.add(turn.order.host)
            if self.is_down:
                hosts = ", ".join(sorted(self._silent))
                log.warning("This worker's network seems down: %s went silent together. Its crawls wait.", hosts)
        return self.is_down
