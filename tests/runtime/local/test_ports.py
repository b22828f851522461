import socket

import pytest

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.ports import reserve_any_port, reserve_port


def test_a_port_that_is_chosen_but_not_yet_listened_on_is_not_chosen_again():
    first = reserve_any_port()
    second = reserve_any_port(first.number)
    first.release()
    third = reserve_any_port(first.number)
    second.release()
    third.release()
    assert third.number == first.number != second.number


def test_a_busy_port_is_skipped_if_preferred_and_an_error_if_demanded():
    with socket.create_server(("127.0.0.1", 0)) as server:
        busy = server.getsockname()[1]
        other = reserve_any_port(busy)
        other.release()
        assert other.number != busy
        with pytest.raises(CrawlpipeError, match=rf"port {busy} \(address already in use\)"):
            reserve_port(busy)
