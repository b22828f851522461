"""The cookies of a redirect series or of a session: RFC 6265, as pure functions of a tuple."""

import re
from collections.abc import Sequence
from itertools import accumulate

from msgspec.structs import replace

from crawlpipe.model.cookies import Cookie
from crawlpipe.model.exchanges import Headers
from crawlpipe.model.urls import host_of, hostname_of
from crawlpipe.parsing.headers.dates import parse_date

MAX_COOKIES = 100
MAX_COOKIE_BYTES = 4096  # A name and its value, as in browsers.
MAX_ATTRIBUTE_BYTES = 1024
MAX_JAR_BYTES = 16 * 1024
MAX_AGE_SECONDS = 400 * 86_400  # As in browsers.

_BLANKS = " \t"
_COOKIE_HEADERS = ("set-cookie", "set-cookie2")
_CONTROL = re.compile(r"[\0-\x08\x0a-\x1f\x7f]")
_PATH = re.compile(r"[^/]*//[^/?#]*([^?#]*)")
_SECONDS = re.compile(r"-?[0-9]+")
_ATTRIBUTES = {"domain", "expires", "httponly", "max-age", "partitioned", "path", "priority", "samesite", "secure"}


def update_jar(jar: tuple[Cookie, ...], set_cookie_values: Sequence[str], url: str, now: float) -> tuple[Cookie, ...]:
    """Returns the jar after a response from `url`. A replaced cookie keeps its place; a full jar drops the oldest."""
    cookies = {cookie.key: cookie for cookie in jar}
    for line in set_cookie_values:
        pair, *rest = line.split(";")
        attributes = _parse_attributes(rest)
        if _CONTROL.search(line) or (cookie := _parse_cookie(pair, attributes, url)) is None:
            continue
        if (expires := _expiry(attributes, now)) is not None and expires <= now:
            cookies.pop(cookie.key, None)
        else:
            cookies[cookie.key] = replace(cookie, expires=expires)
    return _evict_oldest(list(cookies.values()))


def cookie_header(jar: tuple[Cookie, ...], url: str, now: float) -> str | None:
    """Returns the Cookie header for a URL: longer paths first, then older cookies (section 5.4)."""
    if not jar:
        return None
    hostname, path, secure = hostname_of(url), _path_of(url), url.startswith("https:")
    sent = [
        cookie
        for cookie in jar
        if (_domain_matches(hostname, cookie.domain) if cookie.subdomains else hostname == cookie.domain)
        and (path == cookie.path or path.startswith(cookie.path.removesuffix("/") + "/"))
        and (secure or not cookie.secure)
        and (cookie.expires is None or cookie.expires > now)
    ]
    sent.sort(key=lambda cookie: -len(cookie.path))
    return "; ".join(f"{cookie.name}={cookie.value}" if cookie.name else cookie.value for cookie in sent) or None


def redact_cookies(headers: Headers) -> list[tuple[str, str]]:
    return [(name, redact_cookie(value) if name.lower() in _COOKIE_HEADERS else value) for name, value in headers]


def redact_cookie(set_cookie_value: str) -> str:
    """Returns the header with its name and its standard attributes, and stars for all else."""
    pair, *attributes = set_cookie_value.split(";")
    name, equals, _ = pair.partition("=")
    return ";".join([f"{name}=***" if equals else "***", *map(_redacted_attribute, attributes)])


def _redacted_attribute(attribute: str) -> str:
    """Redacts what may be a value. Some servers join cookies into one header, so a second `=` may start one."""
    name, _, value = attribute.partition("=")
    if attribute.strip(_BLANKS) and name.strip(_BLANKS).lower() not in _ATTRIBUTES:
        return " ***"
    return f"{name}=***" if "=" in value else attribute


def _parse_attributes(texts: Sequence[str]) -> dict[str, str]:
    parts = (text.partition("=") for text in texts if len(text) <= MAX_ATTRIBUTE_BYTES)
    return {name.strip(_BLANKS).lower(): value.strip(_BLANKS) for name, _, value in parts}


def _parse_cookie(pair: str, attributes: dict[str, str], url: str) -> Cookie | None:
    """Returns the cookie unless section 5.3 rejects it. As in browsers, a pair without `=` is a value with no name."""
    name, value = (part.strip(_BLANKS) for part in (pair if "=" in pair else f"={pair}").split("=", 1))
    scope = _cookie_domain(attributes.get("domain", "").removeprefix(".").lower(), url)
    if scope is None or not 0 < len(name) + len(value) <= MAX_COOKIE_BYTES:
        return None
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = _path_of(url).rpartition("/")[0] or "/"
    cookie = Cookie(name, value, scope[0], path, subdomains=scope[1], secure="secure" in attributes)
    return None if cookie.secure and not url.startswith("https:") else cookie


def _cookie_domain(domain: str, url: str) -> tuple[str, bool] | None:
    """Returns a cookie's domain and whether subdomains count, or None if it reaches beyond the registered domain."""
    hostname = hostname_of(url)
    if not domain:
        return hostname, False
    registered = host_of(url)
    if domain == hostname:
        return hostname, hostname != registered or host_of(f"http://x.{hostname}/") == registered
    return (domain, True) if _domain_matches(hostname, domain) and _domain_matches(domain, registered) else None


def _expiry(attributes: dict[str, str], now: float) -> float | None:
    if _SECONDS.fullmatch(age := attributes.get("max-age", "")):
        return now + max(0, min(int(age), MAX_AGE_SECONDS))
    return parse_date(attributes.get("expires", ""))


def _evict_oldest(cookies: list[Cookie]) -> tuple[Cookie, ...]:
    newest_first = cookies[-MAX_COOKIES:][::-1]
    totals = accumulate(len(each.name) + len(each.value) + len(each.domain) + len(each.path) for each in newest_first)
    kept = [cookie for cookie, total in zip(newest_first, totals, strict=True) if total <= MAX_JAR_BYTES]
    return tuple(reversed(kept))


def _domain_matches(hostname: str, domain: str) -> bool:
    return hostname == domain or hostname.endswith(f".{domain}")


def _path_of(url: str) -> str:
    parts = _PATH.match(url)
    return (parts and parts[1]) or "/"
