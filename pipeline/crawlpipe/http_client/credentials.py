"""Turns credentials and a proxy's URL into headers. No error message here repeats a secret."""

import base64
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

import ada_url

from crawlpipe.http_client.message_heads import ILLEGAL_IN_VALUE, utf8_as_latin1
from crawlpipe.http_client.origins import Origin, parse_origin
from crawlpipe.model.errors import UsageError
from crawlpipe.model.exchanges import HEADER_NAME, Headers
from crawlpipe.model.worker_settings import Credentials, Secret


class Proxy(NamedTuple):
    origin: Origin
    headers: Headers


def parse_proxy(url: str) -> Proxy:
    url = url if "://" in url else f"http://{url}"
    if (origin := parse_origin(url)) is None:
        raise UsageError("network.proxy is not an http or https URL, such as http://proxy.example:3128.")
    parsed = ada_url.URL(url)
    if not parsed.username and not parsed.password:
        return Proxy(origin, ())
    return Proxy(
        origin, [("Proxy-Authorization", _basic_auth(unquote_to_bytes(f"{parsed.username}:{parsed.password}")))]
    )


def secret_headers(origin: str, credentials: Credentials) -> Headers:
    """Returns the headers for an origin's credentials. Each secret is stripped, as one read from a file ends a line."""
    headers = [(name, Secret(utf8_as_latin1(value.strip()))) for name, value in credentials.headers.items()]
    if credentials.basic is not None:
        if ":" not in credentials.basic:
            raise UsageError(f"credentials[{origin}].basic must have the form user:password.")
        headers.append(
            ("Authorization", _basic_auth(utf8_as_latin1(credentials.basic.strip("\r\n")).encode("latin-1")))
        )
    if credentials.bearer is not None:
        headers.append(("Authorization", Secret(f"Bearer {utf8_as_latin1(credentials.bearer.strip())}")))
    if sum(name.lower() == "authorization" for name, _ in headers) > 1:
        raise UsageError(f"credentials[{origin}] sets Authorization twice: keep one of basic, bearer and the header.")
    if any(not HEADER_NAME.fullmatch(name) or ILLEGAL_IN_VALUE.search(value) for name, value in headers):
        raise UsageError(f"credentials[{origin}] has a header with an illegal name, or a line break in a value.")
    return headers


def _basic_auth(pair: bytes) -> Secret:
    return Secret(f"Basic {base64.b64encode(pair).decode()}")
