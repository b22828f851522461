import pytest

from crawlpipe.frontier.frontier import Frontier
from crawlpipe.frontier.records import url_key
from crawlpipe.frontier.store import Store
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.frontier_messages import LastVisit, ReplayedOrder
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Lineage, Order

URL = "http://a.example/"


def replayed(id, group=Group.SUCCESSFUL):
    return ReplayedOrder(
        Order(id, "new", URL, "a.example", Lineage(URL)), group, (0, 7), "label", LastVisit(id, group, "label"), 1
    )


@pytest.fixture
def frontier():
    store = Store()
    yield Frontier(store, 0, 0.0)
    store.close()


def test_replayed_orders_count_once_each_and_get_no_turn(frontier):
    for message in [replayed("first"), replayed("second", Group.FAILURE)] * 2:
        frontier.apply(message, 0)
    counts = frontier.counts["new 0"]
    assert (counts.admitted, counts.open, counts.spent) == (2, 0, 0)
    assert counts.totals == {Group.SUCCESSFUL: {"label": 1}, Group.FAILURE: {"label": 1}}
    assert frontier._store.entry(url_key("new 0", URL)).last_visit.id == "second"
    assert frontier.turns(1e9, 10) == []


def test_one_that_is_not_final_or_is_of_a_forgotten_incarnation_is_dropped(frontier):
    frontier.apply(replayed("retry", Group.RETRY_LATER), 0)
    frontier.configure(Crawl("new", incarnation=1))
    frontier.apply(replayed("late"), 1)
    assert (frontier.counts, frontier.turns(1e9, 10)) == ({}, [])
