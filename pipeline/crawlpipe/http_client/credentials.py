"""Secrets as header lines. No error here repeats a secret."""

import base64
import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

import ada_url

from crawlpipe.http_client.origins import Origin, parse_origin
from crawlpipe.model.errors import UsageError
from crawlpipe.model.exchanges import HEADER_NAME, Headers
from crawlpipe.model.worker_settings import Credentials, Secret

NOT_IN_A_VALUE = re.compile(r"[\0\r\n]")  # RFC 9110, section 5.5.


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
    return Proxy(origin, [("Proxy-Authorization", _basic(unquote_to_bytes(f"{parsed.username}:{parsed.password}")))])


def secret_headers(origin: str, credentials: Credentials) -> Headers:
    """A secret loses the white space around it, such as the line end of the file that it was read from."""
    headers = [(name, Secret(as_utf8(value.strip()))) for name, value in credentials.headers.items()]
    if credentials.basic is not None:
        if ":" not in credentials.basic:
            raise UsageError(f"credentials[{origin}].basic must have the form user:password.")
        headers.append(("Authorization", _basic(as_utf8(credentials.basic.strip("\r\n")).encode("latin-1"))))
    if credentials.bearer is not None:
        headers.append(("Authorization", Secret(f"Bearer {as_utf8(credentials.bearer.strip())}")))
    if sum(name.lower() == "authorization" for name, _ in headers) > 1:
        raise UsageError(f"credentials[{origin}] sets Authorization twice: keep one of basic, bearer and the header.")
    if any(not HEADER_NAME.fullmatch(name) or NOT_IN_A_VALUE.search(value) for name, value in headers):
        raise UsageError(f"credentials[{origin}] has a header with an illegal name, or a line break in a value.")
    return headers


def as_utf8(text: str) -> str:
    """The Latin-1 view of the text's UTF-8 bytes."""
    return text.encode(errors="replace").decode("latin-1")


def _basic(pair: bytes) -> Secret:
    return Secret(f"Basic {base64.b64encode(pair).decode()}")
