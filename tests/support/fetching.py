"""Short ways to make requests with the real client."""

from crawlpipe.http_client.client import HttpClient
from crawlpipe.model.exchanges import HttpRequest
from crawlpipe.model.worker_settings import NetworkSettings
from tests.support.web import NETWORK


def client(credentials=None, **network):
    return HttpClient(NetworkSettings(**{"allow": (NETWORK,), **network}), credentials or {})


def request(url, headers=(), timeout=20, max_bytes=1_000_000, body="all"):
    return HttpRequest(url, headers, timeout, max_bytes, body)


async def fetch(url, network=None, **options):
    """Makes one request on a client of its own."""
    async with client(**network or {}) as http:
        return await http.get(request(url, **options))
