"""Selects results by `--group`, `--reason` and `--host`."""

from collections.abc import Collection
from dataclasses import dataclass

from crawlpipe.frontier.records import FinalVerdict
from crawlpipe.model.errors import UsageError
from crawlpipe.model.groups import Group
from crawlpipe.model.reasons import matching_key


@dataclass(frozen=True)
class ResultFilter:
    """Which results are wanted. An empty field matches all. A reason may be a class, such as `http_4xx`."""

    groups: Collection[Group] = ()
    reasons: Collection[str] = ()
    hosts: Collection[str] = ()

    def __post_init__(self) -> None:
        require_final_groups(self.groups)

    def matches(self, group: Group | None, reason: str | None, host: str) -> bool:
        if (self.groups and group not in self.groups) or (self.hosts and host not in self.hosts):
            return False
        return not self.reasons or matching_key(reason or "", dict.fromkeys(self.reasons, Group.FAILURE)) is not None

    def matches_verdict(self, verdict: FinalVerdict | None, host: str) -> bool:
        return self.matches(verdict.group, verdict.label, host) if verdict else self.matches(None, None, host)


def require_final_groups(groups: Collection[Group]) -> None:
    for group in groups:
        if not group.final:
            raise UsageError(f"No order ends in {group}: use successful, failure or disregard, or `tail {group}`.")


EVERYTHING = ResultFilter()
