"""robots.txt: RFC 9309, with Crawl-delay and Sitemap."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import orjson

from crawlpipe.parsing.robots.patterns import Patterns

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
_FIELDS = list(_SPELLINGS)
_LINE = re.compile(
    r"(?<![^\r\n])[ \t]*+(?:{})(?:[ \t]*+:|[ \t])([^#\r\n]*)".format("|".join(f"({s})" for s in _SPELLINGS.values())),
    re.IGNORECASE | re.ASCII,
)
_NOT_TEXT = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\x7f\udc80-\udcff]")
_PRODUCT_TOKEN = re.compile(r"\*(?!\S)|[A-Za-z0-9_-]*")
_SECONDS = re.compile(r"([0-9]+(?:[.,][0-9]*)?|\.[0-9]+)[ \t]*(?:s|secs?|seconds?)?")
_PATH = re.compile(r"[^/]*//[^/?#]*([^#]*)")


def condense(body: bytes, truncated: bool = False) -> str:
    """The lines that mean something, in one spelling. A line that a limit cut is dropped: half a rule is another."""
    text = _decoded(body[:MAX_ROBOTS_BYTES])
    if truncated or len(body) > MAX_ROBOTS_BYTES:
        text = text[: max(text.rfind("\n"), text.rfind("\r"), 0)]
    lines, room = [], MAX_CONDENSED_BYTES
    for name, value in _records(_NOT_TEXT.sub(lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", text)):
        line = f"{name}: {value}".rstrip(" ") + "\n"
        room -= len(orjson.dumps(line)) - len('""')
        if room < 0:
            break
        lines.append(line)
    return "".join(lines)


@dataclass(slots=True)
class _Group:
    agents: set[str] = field(default_factory=set)
    rules: list[tuple[bool, str]] = field(default_factory=list)  # Whether it allows, and its pattern.


class RobotsTxt:
    """One robots.txt. `user_agent` is a whole User-Agent header, whose first word is its product token."""

    def __init__(self, text: str) -> None:
        records = list(_records(text.removeprefix("\ufeff")))
        self.sitemaps = list(dict.fromkeys(value for name, value in records if name == "Sitemap" and value))
        self._groups = _groups(records)
        self._delays = _delays(records)
        self._agents = {agent for group in self._groups for agent in group.agents}
        self._patterns: dict[str, Patterns] = {}

    def forbidding(self, url: str, user_agent: str) -> str | None:
        """The rule that forbids this URL, such as `Disallow: /x`, or None if it may be fetched."""
        parts = _PATH.match(url)
        path = "/" + (parts[1] if parts else url).removeprefix("/")
        if path == "/robots.txt":  # Section 2.2.2.
            return None
        pattern = (self._patterns.get(user_agent) or self._compile(user_agent)).forbidding(path)
        return None if pattern is None else f"Disallow: {pattern}"

    def delay(self, user_agent: str) -> float:
        return self._delays.get(self._agent_for(user_agent), 0.0)

    def _agent_for(self, user_agent: str) -> str:
        token = _product_token(user_agent)
        return token if token and token in self._agents else "*"

    def _compile(self, user_agent: str) -> Patterns:
        """Section 2.2.1: all the groups that name an agent count as one."""
        if len(self._patterns) >= MAX_CACHED_AGENTS:
            self._patterns.clear()
        agent = self._agent_for(user_agent)
        patterns = Patterns(rule for group in self._groups if agent in group.agents for rule in group.rules)
        self._patterns[user_agent] = patterns
        return patterns


def _decoded(body: bytes) -> str:
    """Bytes that are not UTF-8 survive as surrogates. A mangled byte order mark goes as a whole one does."""
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return body.decode("utf-16", "replace")
    return body.lstrip(codecs.BOM_UTF8).decode(errors="surrogateescape")


def _records(text: str) -> Iterator[tuple[str, str]]:
    for line in _LINE.finditer(text):
        *names, value = line.groups()
        yield next(name for name, spelt in zip(_FIELDS, names, strict=True) if spelt), value.strip(" \t")


def _groups(records: list[tuple[str, str]]) -> list[_Group]:
    """Only a rule ends a run of User-agent lines (section 2.2.4). Rules before any such line bind nobody."""
    groups = [_Group()]
    for name, value in records:
        if name == "User-agent":
            if groups[-1].rules:
                groups.append(_Group())
            groups[-1].agents.add(_product_token(value))
        elif name in ("Allow", "Disallow"):
            groups[-1].rules.append((name == "Allow", value))
    return groups


def _delays(records: list[tuple[str, str]]) -> dict[str, float]:
    """A delay binds the User-agent lines nearest above it. An agent that is given several keeps the longest."""
    runs: list[tuple[list[str], list[float]]] = [([], [])]
    for name, value in records:
        if name == "User-agent":
            if runs[-1][1]:
                runs.append(([], []))
            runs[-1][0].append(_product_token(value))
        elif name != "Sitemap":
            runs[-1][1].append(_seconds(value) if name == "Crawl-delay" else 0.0)
    shortest_first = sorted((max(delays, default=0.0), agents) for agents, delays in runs)
    return {agent: delay for delay, agents in shortest_first for agent in agents}


def _seconds(value: str) -> float:
    number = _SECONDS.fullmatch(value.lower())
    return min(float(number[1].replace(",", ".")), MAX_CRAWL_DELAY) if number else 0.0


def _product_token(name: str) -> str:
    token = _PRODUCT_TOKEN.match(name.lstrip())
    return token[0].lower() if token else ""
