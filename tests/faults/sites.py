"""The web that the fault suite crawls, and the server's own log.

Every round is a crawl of the same pages under a path of its own, so every round must end with the same totals.
"""

import hashlib
import random
from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.support.web import html, page, redirect, status, text

HOSTS = 50
DELAY = 0.4
ATTEMPTS = 3
SLOW_SECONDS = 1.2  # Longer than a handover waits, so that handovers meet open requests.
HOLD_SECONDS, LONG_HOLD_SECONDS = 2, 9  # The long one outlives a dead worker's session.
SLOW_HOST_DELAY = 1.0  # The Crawl-delay of every tenth host.
LARGE_PAGES = ("large-sized", "large-chunked", "large-closed")  # Each round has each once, on hosts of its own choice.
LARGE_BLOCKS, BLOCK_BYTES = 300, 10_000


def digest(body):
    return f"sha256:{hashlib.sha256(body).hexdigest()}"


def large_body(url):
    """Numbered copies of one block, so that the topics stay small and yet no part can stand for another."""
    block = random.Random(url).randbytes(BLOCK_BYTES)
    return b"".join(b"%d%s" % (number, block) for number in range(LARGE_BLOCKS))


@dataclass
class Request:
    serial: int
    host: int
    path: str
    worker: int
    began: float
    answered: float | None = None  # Noted just before the answer is written.
    closed: float | None = None  # When the client left, if this was the connection's last request.
    hold: int = 0
    digest: str | None = None  # Of the body that was served.
    trouble: str | int | None = None  # What it met, if its site was down.

    @property
    def ended(self):
        return self.answered or self.closed or self.began


class Sites:
    def __init__(self, pages):
        self.log, self.origins = [], []
        self._asked = Counter()
        self._names = [f"page{n}" for n in range(pages)]
        self.served = Counter()  # Distinct URLs, by round.
        self.opened = defaultdict(set)  # By round: the hosts whose home page is known to have had its verdict.

    @staticmethod
    def address(host):
        return f"127.0.61.{host + 1}"

    @staticmethod
    def is_secure(host):
        return host % 2 == 1

    @staticmethod
    def delay(host):
        return SLOW_HOST_DELAY if host % 10 == 9 else DELAY

    def seed(self, round):
        return f"{self.origins[0]}/{round}/hub"

    def endings(self, round):
        """What a crawl of the round must export: each order's URL and reason."""
        endings = [(self.seed(round), "http_200")]
        for host, origin in enumerate(self.origins):
            reasons = {"home": "http_200", **self._linked(host, round)}
            endings += [(f"{origin}/{round}/{name}", reason) for name, reason in reasons.items()]
            if "away" in reasons:
                endings += [(self._on(host + 1, round, "through"), "redirected")]
                endings += [(self._on(host + 2, round, "arrived"), "http_200")]
            if "back" in reasons:
                endings += [(f"{origin}/{round}/home", "already_seen")]
        return Counter(endings)

    def _linked(self, host, round):
        special = [
            {"away": "redirected", "limited": "http_200"},
            {"flaky": "http_200", "slow": "http_200", "back": "redirected"},
            {"broken": "http_500", "private": "robots_disallowed"},
            {"away": "redirected", "missing": "http_404", "slow": "http_200"},
            {"private": "robots_disallowed"},
        ][host % 5]
        names = self._names if self.delay(host) == DELAY else self._names[: len(self._names) // 2]
        large = [name for n, name in enumerate(LARGE_PAGES) if (int(round) + 17 * n) % HOSTS == host]
        return special | dict.fromkeys([*large, *names], "http_200")

    def _on(self, host, round, name):
        return f"{self.origins[host % HOSTS]}/{round}/{name}"

    def answer(self, request):
        """The reply, and how long it takes."""
        host = request.host
        if request.path == "/robots.txt":
            return text(f"User-agent: *\nDisallow: /*/private\nCrawl-delay: {self.delay(host) // 1:g}\n"), 0
        _, round, name = request.path.split("/")
        self._asked[host, request.path] += 1
        first = self._asked[host, request.path] == 1
        self.served[round] += first
        if name.startswith("page") and name != "page0":  # Only its home links to it.
            self.opened[round].add(host)
        if name == "limited" and first:
            request.hold = LONG_HOLD_SECONDS if host == 5 * (int(round) % 10) and int(round) else HOLD_SECONDS
            return status(429, f"Retry-After: {request.hold}"), 0
        if name == "flaky" and first:
            return status(503), 0
        return self._steady(host, round, name), SLOW_SECONDS if name == "slow" else 0.02

    def _steady(self, host, round, name):
        match name:
            case "hub":
                return page(*(self._on(other, round, "home") for other in range(HOSTS)))
            case "home":
                return page(*self._linked(host, round))
            case "away":
                return redirect(302, self._on(host + 1, round, "through"))
            case "through":
                return redirect(301, self._on(host + 1, round, "arrived"))
            case "back":
                return redirect(302, "home")
            case "broken" | "missing":
                return status(500 if name == "broken" else 404)
            case "crash" | "hang":
                return page()
            case _ if name in LARGE_PAGES:
                return status(200, "Content-Type: application/octet-stream", body=large_body(f"{round}/{name}"))
        return html(f'<a href="home">up from {name}</a> <a href="{self._on(host + 7, round, "page0")}">across</a>')
