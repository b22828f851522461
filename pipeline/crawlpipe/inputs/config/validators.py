"""Checks particular settings beyond their types. A rule returns the normal form, or raises ValueError."""

import ipaddress
import os
import re
import shutil
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from crawlpipe.inputs.flag_values import is_port
from crawlpipe.inputs.selectors import check_selector
from crawlpipe.model.exchanges import HEADER_NAME, TYPE_WORDS
from crawlpipe.model.urls import normalize, origin_of, parse_host
from crawlpipe.model.worker_settings import SaslSettings

CREDENTIAL_HEADER = re.compile(
    r"authori[sz]ation|authentication|cookie|token|secret|passw(or)?d|credential|apikey|(^|[-_])(auth|key|jwt)($|[-_])"
)
FRAMING_HEADERS = (
    *("connection", "content-length", "expect", "host", "keep-alive", "proxy-connection"),
    *("te", "trailer", "transfer-encoding", "upgrade"),
)
HOSTNAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?|\[[0-9a-f:.]+\]")


def safe_repr(text: str) -> str:
    """Returns text for an error: cut short, escaped, and without what may be a password in a URL."""
    return repr(("***@" + text.rpartition("@")[2] if "@" in text else text)[:80])


def wrong_value(expected: str, text: str) -> ValueError:
    return ValueError(f"expected {expected}, not {safe_repr(text)}")


def existing_file(text: str, folder: Path) -> str:
    path = os.path.normpath(folder / os.path.expanduser(text))
    if not os.path.exists(path) or os.path.isdir(path):
        raise ValueError(f"there is no file {path[:1000]!r}")
    return path


def _processor(text: str, folder: Path) -> str:
    if match := re.fullmatch(r"(.+\.py)(:\w+)?", text):
        return existing_file(match[1], folder) + (match[2] or "")
    if not all(part.isidentifier() for part in re.split(r"[.:]", text)) or text.count(":") > 1:
        raise wrong_value("module:function, a module or a .py file", text)
    return text


def _used_processor(text: str) -> str:
    """Returns a name in `use`. A file is known by its stem, since a worker may keep it anywhere."""
    name = re.sub(r"^(?:.*/)?([^/]+)\.py(?=:|$)", r"\1", text)
    if name in ("all", "none"):
        raise ValueError(f"{name} is no name, and must stand alone")
    if not re.fullmatch(r"[^\s:/]+(:[^\s:/]+)?", name):
        raise wrong_value("a function's name, a module's name or module:function", text)
    return name


def _token_function(text: str, folder: Path) -> str:
    """Returns the function's path. An error never shows the text, which may be a token that was given by mistake."""
    if match := re.fullmatch(r"(.+\.py)(:[\w.]+)", text):
        return existing_file(match[1], folder) + match[2]
    parts = re.split(r"[.:]", text)
    are_names = all(part.isidentifier() and len(part) <= 64 and not part.startswith("eyJ") for part in parts)  # A JWT.
    if not are_names or len(parts) < 2 or text.count(":") > 1 or text.endswith(".py"):
        raise ValueError("expected module:function or file.py:function, which names a function that returns the token")
    return text


def sasl_problem(sasl: SaslSettings) -> str | None:
    """Returns what is wrong with the SASL settings as a whole."""
    given = [name for name in sasl.__struct_fields__ if getattr(sasl, name) is not None]
    uses_token = sasl.mechanism == "OAUTHBEARER" or (sasl.token and not sasl.mechanism)
    needed = ("mechanism", "token") if uses_token else ("mechanism", "username", "password")
    if given and (missing := [f"kafka.sasl.{name}" for name in needed if name not in given]):
        return f"SASL also needs {' and '.join(missing)}"
    if unused := [f"kafka.sasl.{name}" for name in given if name not in needed]:
        return f"{sasl.mechanism} takes no {' or '.join(unused)}"
    return None


def _hostname(text: str) -> str | None:
    """Returns the hostname in a name or in a site's front page, in lower-case ASCII."""
    url = normalize(text if "://" in text else f"http://{text}")
    if url is None or "@" in text or url != f"{origin_of(url)}/":
        return None
    name = re.sub(r":\d+$", "", url.split("/")[2])
    return name if HOSTNAME.fullmatch(name) else None


def _allowed_hostname(text: str) -> str:
    wildcard = "*." if text.startswith("*.") else ""
    if (name := _hostname(text.removeprefix(wildcard))) is None:
        raise wrong_value("a hostname such as a.example or *.a.example", text)
    return wildcard + name


def _regular_expression(text: str) -> str:
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        hint = "for any text write .*" if text.startswith("*") else ascii(str(error))[1:-1][:100]
        raise ValueError(f"{safe_repr(text)} is not a regular expression: {hint}") from None
    return text


def _media_type(text: str) -> str:
    name = r"[a-z0-9][a-z0-9!#$&^_.+-]{0,126}"  # RFC 6838, section 4.2.
    if text.lower() not in TYPE_WORDS and not re.fullmatch(rf"{name}/(?:{name}|\*)", text.lower()):
        raise wrong_value(f"{', '.join(TYPE_WORDS)}, or a media type such as image/png or image/*", text)
    return text.lower()


def _parameter_name(text: str) -> str:
    if not re.fullmatch(r"[^\s=&;?#*]*\*?", text):
        raise wrong_value("tracking, or a parameter's name such as ref or utm_*", text)
    return text


def _allowed_address(text: str) -> str:
    with suppress(ValueError):
        network = ipaddress.ip_network(text, strict=False)
        return str(network) if "/" in text else str(network.network_address)
    host, _, port = text.rpartition(":")
    if "/" in text or not is_port(port) or re.search(r":\d*$", host) or (name := _hostname(host)) is None:
        raise wrong_value("a CIDR range, an address or hostname:port", text)
    return f"{name}:{int(port)}"


def _nameserver(text: str) -> str:
    host, _, port = text.rpartition(":")
    for address in (text, host.strip("[]") if is_port(port) else ""):
        with suppress(ValueError):
            ipaddress.ip_address(address)
            return text
    raise wrong_value("an IP address, or address:port", text)


def _proxy(text: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(text)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and normalize(text):
            return text
    raise ValueError("expected a URL such as http://proxy.example:3128")


def _basic_credentials(text: str) -> str:
    if ":" not in text:
        raise ValueError("expected user:password")
    return text


def _login_url(text: str) -> str:
    if (url := normalize(text)) is None:
        raise wrong_value("the login page's whole URL, such as https://a.example/login", text)
    return url


def _kafka_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", text):
        raise wrong_value("up to 249 letters, digits and any of . _ -", text)
    return text


def _host(text: str) -> str:
    if (host := parse_host(text)) is None or "*" in text:
        raise wrong_value("a host such as a.example", text)
    return host


def _origin(text: str) -> str:
    """Returns the origin. A path is refused, since the credentials would go to the rest of the origin too."""
    url = normalize(text if "://" in text else f"https://{text}")
    if url is None or _hostname(text) is None:
        raise wrong_value("an origin such as https://a.example, with no path", text.split(" ")[0])
    return origin_of(url)


def _reason(text: str) -> str:
    if status := re.fullmatch(r"(?:http[_-]?)?([1-9](?:[0-9]{2}|xx))", text.lower()):
        return f"http_{status[1]}"
    if not re.fullmatch(r"[\w.:-]+", text):
        raise wrong_value("a reason such as http_403", text)
    return text


def _header_name(text: str) -> str:
    if not HEADER_NAME.fullmatch(text):
        raise ValueError("a header's name holds only letters, digits and hyphens")
    if text.lower() in FRAMING_HEADERS:
        raise ValueError(f"{text} frames the request, so only crawlpipe sets it")
    return text


def _public_header_name(text: str) -> str:
    if CREDENTIAL_HEADER.search(_header_name(text).lower()):
        raise ValueError(f"{text} would be stored in Kafka and sent to every host: put it under credentials[ORIGIN]")
    return text


ENTRY_RULES: dict[str, Callable[[str], str]] = {
    "hosts": _host,
    "groups": _reason,
    "fetch.headers": _public_header_name,
    "credentials": _origin,
    "credentials[ORIGIN].headers": _header_name,
    "kafka.topics": _kafka_name,
}
VALUE_RULES: dict[str, Callable[[str], str]] = {
    "scope.allow": _allowed_hostname,
    "scope.deny": _regular_expression,
    "scope.ignore_parameters": _parameter_name,
    "fetch.types": _media_type,
    "render.wait_for": check_selector,
    "use": _used_processor,
    "network.allow": _allowed_address,
    "network.nameservers": _nameserver,
    "network.proxy": _proxy,
    "credentials[ORIGIN].basic": _basic_credentials,
    "credentials[ORIGIN].login.url": _login_url,
    "kafka.topics.TOPIC": _kafka_name,
    "kafka.group_prefix": _kafka_name,
}
PATH_RULES: dict[str, Callable[[str, Path], str]] = {
    "processors": _processor,
    "kafka.sasl.token": _token_function,
    "network.ca_file": existing_file,
    "render.browser": lambda text, folder: existing_file((os.sep not in text and shutil.which(text)) or text, folder),
    **dict.fromkeys(("kafka.tls.ca_file", "kafka.tls.cert_file", "kafka.tls.key_file"), existing_file),
}
