import pytest

from crawlpipe.frontier.frontier import Frontier
from crawlpipe.frontier.records import url_key
from crawlpipe.frontier.store import Store
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.frontier_messages import Judged, Note
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Lineage, Order

URL = "http://a.example/"


def judged(id, group=Group.SUCCESSFUL):
    return Judged(Order(id, "new", URL, "a.example", Lineage(URL)), group, (0, 7), "label", Note(id, group, "label"), 1)


@pytest.fixture
def frontier():
    store = Store()
    yield Frontier(store, 0, 0.0)
    store.close()


def test_judged_orders_count_once_each_and_get_no_turn(frontier):
    for message in [judged("first"), judged("second", Group.FAILURE)] * 2:
        frontier.apply(message)
    tally = frontier.tallies["new 0"]
    assert (tally.admitted, tally.open, tally.spent) == (2, 0, 0)
    assert tally.totals == {Group.SUCCESSFUL: {"label": 1}, Group.FAILURE: {"label": 1}}
    assert frontier.store.entry(url_key("new 0", URL)).note.id == "second"
    assert frontier.turns(1e9, 10) == []


def test_one_that_is_not_final_or_is_of_a_forgotten_incarnation_is_dropped(frontier):
    frontier.apply(judged("retry", Group.RETRY_LATER))
    frontier.configure(Crawl("new", incarnation=1))
    frontier.apply(judged("late"))
    assert (frontier.tallies, frontier.turns(1e9, 10)) == ({}, [])
