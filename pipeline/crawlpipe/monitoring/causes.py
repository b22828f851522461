"""What a host's orders can wait for."""

from typing import Literal, NamedTuple

CauseKind = Literal[
    "server",
    "timeout",
    "outage",
    "network",
    "retry_after",
    "hold",
    "operator",
    "login",
    "other_crawl",
    "pipeline",
    "delay",
    "retries",
    "prerequisite",
    "paused",
]


class Cause(NamedTuple):
    kind: CauseKind
    why: str  # It follows the words "waiting for".
    agent: str | None = None  # The stage, if the kind is `pipeline`.
    has_no_end: bool = False  # Nobody can tell how long it lasts.
    answer_seconds: float = 0.0  # How long an answer that is overdue has taken. It is expected to take as long again.
