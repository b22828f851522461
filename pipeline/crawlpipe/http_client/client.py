"""Sends exactly one request for each call: no redirect, no retry, no cookie jar, and no content coding is decoded."""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, closing
from http import HTTPStatus
from pathlib import Path

from crawlpipe.http_client.body_buffer import BodyBuffer
from crawlpipe.http_client.byte_budget import ByteBudget, current_budget
from crawlpipe.http_client.connection import Connection
from crawlpipe.http_client.connection_pool import ConnectionPool
from crawlpipe.http_client.connector import Connector
from crawlpipe.http_client.credentials import secret_headers
from crawlpipe.http_client.errors import FetchError, proxy_refusal
from crawlpipe.http_client.exchange_builder import MAX_REDIRECT_BODY_BYTES, ExchangeBuilder
from crawlpipe.http_client.message_heads import recorded_headers, request_head
from crawlpipe.http_client.origins import Origin, split_url
from crawlpipe.http_client.spool import Spool
from crawlpipe.model.exchanges import Exchange, HttpRequest
from crawlpipe.model.worker_settings import Credentials, NetworkSettings

__all__ = ["MAX_REDIRECT_BODY_BYTES", "HttpClient"]


class HttpClient(AbstractAsyncContextManager["HttpClient"]):
    """Bodies that do not fit in memory wait in `folder`, or else in the system's temporary folder.

    No large body is returned while `broker_disk_is_full` says so.
    """

    def __init__(
        self,
        network: NetworkSettings,
        credentials: Mapping[str, Credentials],
        folder: Path | None = None,
        broker_disk_is_full: Callable[[], bool] = lambda: False,
    ) -> None:
        self._connector = Connector(network)
        self._secrets = {origin: secret_headers(origin, given) for origin, given in credentials.items()}
        self._pool = ConnectionPool()
        self._spool = Spool(folder)
        self.budget = ByteBudget(network.max_bytes_in_flight, broker_disk_is_full)

    async def __aexit__(self, *_: object) -> None:
        self._pool.close()
        await self._connector.close()

    async def send(self, request: HttpRequest, on_sent: Callable[[], None] | None = None) -> tuple[Exchange, bytes]:
        """Sends one request, and returns the exchange and its body as received. Any error is in `Exchange.fault`.

        `on_sent` runs just before the request is written. If it raises, nothing is written and the error propagates.
        Once the exchange has ended, this waits until `budget` has room for the body. A caller that keeps the body
        counts it there before its next `await`.
        """
        current_budget.set(self.budget)
        with closing(BodyBuffer(self.budget.receiving, self._spool)) as body:
            builder = ExchangeBuilder(request, body)
            builder.end(await self._exchange(builder, on_sent))
            await self.budget.wait_for_room(builder.most_bytes)
            return builder.build()

    async def _exchange(self, builder: ExchangeBuilder, on_sent: Callable[[], None] | None) -> FetchError | None:
        try:
            origin, target = split_url(builder.request.url)
            connection = await self._get_connection(origin, builder)
        except FetchError as error:
            return error
        try:
            message = self._message(origin, target, builder)
            if on_sent:
                on_sent()
            connection.send(message, builder)
            failure = await builder.receive(connection)
        except BaseException:
            connection.abort()
            raise
        self._pool.release(origin.text, connection)
        if builder.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED and self._connector.proxy and not origin.secure:
            builder.discard_response()
            return proxy_refusal(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, origin.endpoint)
        return failure

    async def _get_connection(self, origin: Origin, builder: ExchangeBuilder) -> Connection:
        if (idle := self._pool.acquire(origin.text)) is not None:
            return idle
        try:
            async with asyncio.timeout_at(builder.deadline):
                return await self._connector.open(origin)
        except TimeoutError:
            raise builder.timeout_error(f"No connection to {origin.endpoint} was made") from None

    def _message(self, origin: Origin, target: str, builder: ExchangeBuilder) -> bytes:
        secret = () if builder.request.anonymous else self._secrets.get(origin.text, ())
        if (proxy := self._connector.proxy) and not origin.secure:
            target, secret = origin.text + target, [*secret, *proxy.headers]
        builder.request_headers = recorded_headers(origin, builder.request.headers, secret)
        if (content := builder.request.content) is None:
            return request_head("GET", target, builder.request_headers, secret)
        builder.request_headers = [*builder.request_headers, ("Content-Length", str(len(content)))]
        return request_head("POST", target, builder.request_headers, secret) + content
