"""Parses robots.txt: RFC 9309, with Crawl-delay and Sitemap.

Protego 0.7.0 passes the same 121 of Google's 124 cases (`python -m benchmarks.libraries`), but it cannot name the rule
that matched, which results and `explain` show. It also allows 49 of 14,445 requests that crawler-commons' files forbid
here, mostly under lines like `User-agent: bot/1.0`, and it reads `Crawl-delay: 0,5` as no delay.
"""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import orjson

from crawlpipe.parsing.robots.patterns import PathMatcher

MAX_ROBOTS_BYTES = 512 * 1024  # Section 2.5 asks for at least 500 KiB.
MAX_CONDENSED_BYTES = 890_000  # As JSON, so that the text fits in one Kafka message.
MAX_CRAWL_DELAY = 365 * 86_400.0
MAX_CACHED_AGENTS = 16

# Each field, and the spellings of it that the large crawlers accept.
_SPELLINGS = {
    "User-agent": "user[-_ ]?agents?",
    "Allow": "allow",
    "Disallow": "disallow|dissallow|dissalow|disalow|diasllow|disallaw",
    "Crawl-delay": "crawl[-_ ]?delay",
    "Sitemap": "site-?maps?",
}
_LINE = re.compile(
    r"(?<![^\r\n])[ \t]*+(?:{})(?:[ \t]*+:|[ \t])([^#\r\n]*)".format("|".join(f"({s})" for s in _SPELLINGS.values())),
    re.IGNORECASE | re.ASCII,
)
_NOT_TEXT = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\udc80-\udcff]")
_PRODUCT_TOKEN = re.compile(r"\*(?!\S)|[A-Za-z0-9_-]*")
_SECONDS = re.compile(r"([0-9]+(?:[.,][0-9]*)?|\.[0-9]+)[ \t]*(?:s|secs?|seconds?)?")
_PATH = re.compile(r"[^/]*//[^/?#]*([^#]*)")


def condense_robots_txt(body: bytes, truncated: bool = False) -> str:
    """Returns only the lines that matter, normalized. A truncated line is dropped, as half a rule is another rule."""
    text = _decode(body[:MAX_ROBOTS_BYTES])
    if truncated or len(body) > MAX_ROBOTS_BYTES:
        text = text[: max(text.rfind("\n"), text.rfind("\r"), 0)]
    lines, remaining = [], MAX_CONDENSED_BYTES
    for name, value in _records(_NOT_TEXT.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)):
        line = f"{name}: {value}".rstrip(" ") + "\n"
        remaining -= len(orjson.dumps(line)) - len('""')
        if remaining < 0:
            break
        lines.append(line)
    return "".join(lines)


@dataclass(slots=True)
class _AgentGroup:
    agents: set[str] = field(default_factory=set)
    records: list[tuple[str, str]] = field(default_factory=list)


class RobotsTxt:
    """One robots.txt. `user_agent` is a whole User-Agent header, whose first word is its product token."""

    def __init__(self, text: str) -> None:
        records = list(_records(text.removeprefix("\ufeff")))
        self.sitemaps = list(dict.fromkeys(value for name, value in records if name == "Sitemap" and value))
        self._groups = _groups(records, ("Allow", "Disallow"))  # Only a rule ends a group (section 2.2.4).
        self._delays = _delays(records)
        self._agents = {agent for group in self._groups for agent in group.agents}
        self._matchers: dict[str, PathMatcher] = {}

    def disallowing_rule(self, url: str, user_agent: str) -> str | None:
        """Returns the rule that forbids this URL, such as `Disallow: /x`, or None if it may be fetched."""
        parts = _PATH.match(url)
        path = "/" + (parts[1] if parts else url).removeprefix("/")
        if path == "/robots.txt":  # Section 2.2.2.
            return None
        pattern = (self._matchers.get(user_agent) or self._compile(user_agent)).disallowing_pattern(path)
        return None if pattern is None else f"Disallow: {pattern}"

    def crawl_delay(self, user_agent: str) -> float:
        return self._delays.get(self._agent_for(user_agent), 0.0)

    def _agent_for(self, user_agent: str) -> str:
        token = _product_token(user_agent)
        return token if token and token in self._agents else "*"

    def _compile(self, user_agent: str) -> PathMatcher:
        """Builds and caches an agent's matcher. All the groups that name it count as one (section 2.2.1)."""
        if len(self._matchers) >= MAX_CACHED_AGENTS:
            self._matchers.clear()
        agent = self._agent_for(user_agent)
        rules = (record for group in self._groups if agent in group.agents for record in group.records)
        self._matchers[user_agent] = PathMatcher((name == "Allow", pattern) for name, pattern in rules)
        return self._matchers[user_agent]


def _decode(body: bytes) -> str:
    """Returns the text without its byte order mark, even a mangled one. Bytes that are not UTF-8 become surrogates."""
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return body.decode("utf-16", "replace")
    return body.lstrip(codecs.BOM_UTF8).decode(errors="surrogateescape")


def _records(text: str) -> Iterator[tuple[str, str]]:
    for line in _LINE.finditer(text):
        *names, value = line.groups()
        yield next(name for name, spelt in zip(_SPELLINGS, names, strict=True) if spelt), value.strip(" \t")


def _groups(records: list[tuple[str, str]], fields: tuple[str, ...]) -> list[_AgentGroup]:
    """Returns each run of User-agent lines with the records of these fields below it. Only those end a run."""
    groups = [_AgentGroup()]  # Records before any User-agent line apply to nobody.
    for name, value in records:
        if name == "User-agent":
            if groups[-1].records:
                groups.append(_AgentGroup())
            groups[-1].agents.add(_product_token(value))
        elif name in fields:
            groups[-1].records.append((name, value))
    return groups


def _delays(records: list[tuple[str, str]]) -> dict[str, float]:
    """Returns each agent's longest Crawl-delay. A delay applies to the User-agent lines nearest above it."""
    delays: dict[str, float] = {}
    for group in _groups(records, ("Allow", "Disallow", "Crawl-delay")):
        delay = max((_parse_delay(value) for name, value in group.records if name == "Crawl-delay"), default=0.0)
        delays |= {agent: max(delay, delays.get(agent, 0.0)) for agent in group.agents}
    return delays


def _parse_delay(value: str) -> float:
    number = _SECONDS.fullmatch(value.lower())
    return min(float(number[1].replace(",", ".")), MAX_CRAWL_DELAY) if number else 0.0


def _product_token(name: str) -> str:
    token = _PRODUCT_TOKEN.match(name.lstrip())
    return token[0].lower() if token else ""
