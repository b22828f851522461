"""Where a crawl's latest results are, so that the status page can show them without reading the topics through."""

from typing import NamedTuple

from msgspec import Struct, field

from crawlpipe.model.groups import Group

MAX_PLACES = 10  # In each list, on each partition.


class ResultPlace(NamedTuple):
    at: float
    partition: int
    offset: int


class LatestResults(Struct, omit_defaults=True):
    successful: list[ResultPlace] = field(default_factory=list)
    failures: dict[str, list[ResultPlace]] = field(default_factory=dict)  # By reason.
    retrying: dict[int, ResultPlace] = field(default_factory=dict)  # By the order's arrival, until its next verdict.

    def add(self, arrival: int, group: Group, reason: str, place: ResultPlace) -> None:
        self.retrying.pop(arrival, None)
        if group is Group.RETRY_LATER:
            self.retrying[arrival] = place
            if len(self.retrying) > MAX_PLACES:
                del self.retrying[next(iter(self.retrying))]
        elif group in (Group.SUCCESSFUL, Group.FAILURE):
            places = self.successful if group is Group.SUCCESSFUL else self.failures.setdefault(reason, [])
            places.append(place)
            del places[:-MAX_PLACES]

    def remove(self, result: tuple[int, int], group: Group, reason: str) -> None:
        """Drops a final result that no longer counts."""
        places = self.successful if group is Group.SUCCESSFUL else self.failures.get(reason, [])
        places[:] = [place for place in places if place[1:] != result]
