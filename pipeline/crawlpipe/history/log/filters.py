"""Which endings a command is asked for."""

from collections.abc import Collection
from dataclasses import dataclass

from crawlpipe.frontier.records import FinalVerdict
from crawlpipe.model.errors import UsageError
from crawlpipe.model.groups import Group
from crawlpipe.model.reasons import look_up


@dataclass(frozen=True)
class Filter:
    """What is empty allows all. A reason may be a class, such as `http_4xx`."""

    groups: Collection[Group] = ()
    reasons: Collection[str] = ()
    hosts: Collection[str] = ()

    def __post_init__(self) -> None:
        require_final(self.groups)

    def takes(self, group: Group | None, reason: str | None, host: str) -> bool:
        if (self.groups and group not in self.groups) or (self.hosts and host not in self.hosts):
            return False
        return not self.reasons or look_up(reason or "", dict.fromkeys(self.reasons, Group.FAILURE)) is not None

    def takes_ending(self, ending: FinalVerdict | None, host: str) -> bool:
        return self.takes(ending.group, ending.label, host) if ending else self.takes(None, None, host)


def require_final(groups: Collection[Group]) -> None:
    for group in groups:
        if not group.final:
            raise UsageError(f"No order ends in {group}: use successful, failure or disregard, or `tail {group}`.")


EVERYTHING = Filter()
