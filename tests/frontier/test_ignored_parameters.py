"""`scope.ignore_parameters`"""

import pytest

from crawlpipe.inputs.config.load import load_config
from crawlpipe.model.errors import UsageError
from crawlpipe.model.seen_keys import differ_in_session, seen_key
from crawlpipe.model.settings import ScopeSettings
from crawlpipe.runtime.control.update_crawl import refuse_fixed_changes
from tests.support.memory import Answer, World, moved, page

A = "http://a.example"
TRACKING, PLAIN, TRACKED = "scope.ignore_parameters=tracking", f"{A}/a", f"{A}/a?utm_source=x"


@pytest.mark.parametrize(
    ("names", "query", "kept"),
    [
        ((), "?utm_source=x", "?utm_source=x"),
        (("tracking",), "?utm_source=x&UTM_Medium=y&fbclid", ""),
        (("tracking",), "?b=2&gclid=1&a=1", "?b=2&a=1"),
        (("tracking",), "?utm_source=x;page=2", "?page=2"),
        (("tracking",), "?q=utm_source&xgclid=1&gclid2=1&tracking=7", "?q=utm_source&xgclid=1&gclid2=1&tracking=7"),
        (("tracking",), "?utm%5Fterm=100%&q=%7e&PHPSESSID=1", "?q=~"),
        (("ref",), "?ref=1&Ref=2&refs=3", "?Ref=2&refs=3"),
        (("ref*", "a.b"), "?ref=1&refs=3&a.b=1&axb=1", "?axb=1"),
        (("f[x]",), "?f%5Bx%5D=1&f[x]=2&fx=3", "?fx=3"),
        (("*",), "?a=1&b", ""),
    ],
)
def test_a_key_lacks_only_the_named_parameters(names, query, kept):
    assert seen_key(PLAIN + query, ScopeSettings(ignore_parameters=names)) == PLAIN + kept


async def test_the_first_spelling_is_sent_as_found_and_the_others_are_no_sessions():
    links = TRACKED, f"{PLAIN}?gclid=1", PLAIN, f"{PLAIN}?page=2&gclid=1"
    world = await World({f"{A}/": page(*links), TRACKED: page(PLAIN)}, TRACKING).seed(f"{A}/").run()
    assert (world.urls[1:], world.summary().dropped) == ([TRACKED, links[-1]], {})
    assert not differ_in_session(TRACKED, PLAIN)  # As `explain` asks.


async def test_only_a_link_with_another_session_id_counts_as_one():
    links = (f"{PLAIN}?{query}" for query in ("PHPSESSID=1&gclid=1", "PHPSESSID=1&gclid=2", "PHPSESSID=2&gclid=2"))
    world = await World({f"{A}/": page(*links)}, TRACKING).seed(f"{A}/").run()
    assert world.summary().dropped == {"same_session": 1}


@pytest.mark.parametrize("setting", ["redirect.mode=external", "redirect.mode=internal"])
@pytest.mark.parametrize("seed", ["/", "/a", "/a?utm_source=x"])
@pytest.mark.parametrize(("first", "last"), [(TRACKED, PLAIN), (PLAIN, TRACKED)])
@pytest.mark.parametrize("order", [1, -1])
async def test_a_redirect_between_two_spellings_fetches_the_page(order, first, last, seed, setting):
    web = {f"{A}/": page(*[first, last][::order]), first: moved(301, last), last: page("/next")}
    world = await World(web, TRACKING, setting).seed(A + seed).run()
    assert world.urls[-1] == f"{A}/next"
    assert world.urls.count(last) == 1 or "internal" in setting  # An internal hop does not ask the seen-set.


@pytest.mark.parametrize("home", [page(TRACKED, PLAIN), page(TRACKED, "/later")], ids=["queued", "done"])
async def test_a_page_is_fetched_though_robots_txt_forbids_the_spelling_that_came_first(home):
    web = {f"{A}/robots.txt": Answer(200, "User-agent: *\nDisallow: /*utm_"), f"{A}/": home, PLAIN: page("/next")}
    world = await World(web | {f"{A}/later": page(PLAIN)}, TRACKING).seed(f"{A}/").run()
    assert (world.ending(PLAIN), world.urls[-1]) == (("successful", "http_200"), f"{A}/next")


async def test_the_names_are_fixed_once_a_crawl_has_begun_though_they_may_be_given_again():
    async def change(value):
        changes = load_config(None, [f"scope.ignore_parameters={value}"]).crawl
        await refuse_fixed_changes(world.pipeline, ["default"], changes)

    world = World({}, "scope.ignore_parameters=tracking,ref")
    await change("other")
    await world.seed(PLAIN).run(60)
    await change("ref,tracking,ref")
    for value in ("tracking", "none"):
        with pytest.raises(UsageError, match=r"is fixed, .* Keep it with scope.ignore_parameters=ref,tracking,"):
            await change(value)
