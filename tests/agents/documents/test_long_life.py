"""The documents stay the site's while the site breaks and mends, and while the crawl's settings change."""

import itertools

import pytest

from tests.support.documents import HTML, NOINDEX, A, article, cached, indexed, site
from tests.support.memory import Answer, moved

B = "https://b.example"
LOGIN_BOX = "<aside><form><input name=u><input type=password name=p></form></aside>"


def edit(web, *paths):
    """Edits the pages, and returns the changes that this should give."""
    web.update({f"{A}/{path}": article(f"Edited {path}.") for path in paths})
    return [("changed", f"{A}/{path}") for path in paths]


@pytest.mark.parametrize("status", [404, 410, 301])
async def test_a_login_box_in_the_sites_template_keeps_no_page_that_is_gone(status):
    web = site(3) | {f"{A}/1": article("A long article. " * 200, head=LOGIN_BOX)}
    world = await indexed(web)
    web[f"{A}/1"] = Answer(status, LOGIN_BOX, (*HTML, ("Location", "/2")))
    assert await world.refresh() == [("removed", f"{A}/1")]


async def test_pages_behind_a_passing_login_wall_are_still_visited_though_nothing_links_to_them():
    world = await indexed(web := site(4))
    web.update(dict.fromkeys(web, article("Please log in.", head=NOINDEX + LOGIN_BOX)))
    assert await world.refresh() == await world.refresh() == []
    web.update(site(2))
    del web[f"{A}/3"]
    changes = edit(web, "2")
    assert await world.refresh() == [*changes, ("removed", f"{A}/3")]


@pytest.mark.parametrize("passes", [1, 2, 3])
async def test_after_passes_of_404s_each_page_is_requested_once_and_within_its_budget(passes):
    world = await indexed(web := site(6), "scope.max_pages=6")
    web.clear()
    for _ in range(passes):
        assert await world.refresh() == []
    web.update(site(6))
    assert await world.refresh() == []
    changes = edit(web, *"12345")
    assert (await world.refresh(), sorted(world.urls)) == (changes, sorted(web))


async def test_pages_that_have_gone_give_their_budget_to_new_ones():
    world = await indexed(web := site(2), "scope.max_pages=4")
    for n in range(8):
        web.pop(f"{A}/news{n - 1}", None)
        web[f"{A}/1"], web[f"{A}/news{n}"] = article("This is page 1.", f"/news{n}"), article(f"News {n}.")
        assert ("added", f"{A}/news{n}") in await world.refresh()
    web[f"{A}/1"] = article("This is page 1.", "/a", "/b")
    web.update({f"{A}/a": article("A."), f"{A}/b": article("B.")})
    await world.refresh()
    assert len(world.documents) == 4


async def test_a_page_that_moves_while_the_budget_is_spent_stays_in_step():
    world = await indexed(web := site(3), "scope.max_pages=3")
    web.update({f"{A}/": article("Home.", "/one", "/2"), f"{A}/1": moved(301, "/one"), f"{A}/one": article("One.")})
    await world.refresh()
    changes = edit(web, "one")
    assert await world.refresh() == changes


@pytest.mark.parametrize("mode", ["external", "internal"])
async def test_a_redirects_old_target_is_still_visited(mode):
    web = site(3) | {f"{A}/1": moved(302, "/v1"), f"{A}/v1": article("One."), f"{A}/v2": article("Two.")}
    world = await indexed(web, f"redirect.mode={mode}")
    web[f"{A}/1"] = moved(302, "/v2")
    del web[f"{A}/v1"]
    assert await world.refresh() == [("added", f"{A}/v2"), ("removed", f"{A}/v1")]


@pytest.mark.parametrize("incarnation", [0, 1])
async def test_a_narrower_scope_removes_its_pages_without_a_request(incarnation):
    web = site(3) | site(20, B) | {f"{A}/1": article("One.", f"{B}/")}
    world = await indexed(web, "scope.allow=b.example")
    world.configure("default", "scope.allow=none", incarnation=incarnation)
    assert await (world.seed(f"{A}/").finish() if incarnation else world.refresh()) == []
    assert world.figures["withheld"] == 20
    await world.refresh(allow_removals=True)
    assert sorted(world.documents) == sorted(world.urls) == sorted(site(3))


@pytest.mark.parametrize("status", [200, 503])
async def test_a_new_incarnation_that_ignores_a_parameter_moves_the_document(status):
    web = site(3) | {f"{A}/1": article("One.", "/p?utm_source=x"), f"{A}/p?utm_source=x": article("Text.")}
    world = await indexed(web)
    web[f"{A}/p?utm_source=x"] = Answer(status, article("Text.").body, HTML)
    world.configure("default", "scope.ignore_parameters=tracking", incarnation=1)
    assert await world.seed(f"{A}/").finish() == [("added", f"{A}/p"), ("removed", f"{A}/p?utm_source=x")]
    del web[f"{A}/p?utm_source=x"]
    assert await world.refresh() == [("removed", f"{A}/p")]


async def test_a_session_id_that_has_expired_removes_no_page():
    sessions = itertools.count()

    def home(_):
        web.pop(f"{A}/1;jsessionid=S{(number := next(sessions)) - 1}", None)
        web[url := f"{A}/1;jsessionid=S{number}"] = web[f"{A}/1"]
        return article("Home.", url, "/2")

    world = await indexed(web := site(3) | {f"{A}/": home})
    assert (await world.refresh(), len(world.documents)) == ([], 3)


async def test_a_new_robots_rule_against_a_tracking_parameter_removes_no_page():
    web = site(3) | {f"{A}/": article("Home.", "/1?utm_source=x", "/2"), f"{A}/2": cached(article("Two.", "/1"))}
    world = await indexed(web := web | {f"{A}/1?utm_source=x": web[f"{A}/1"]}, "scope.ignore_parameters=tracking")
    web[f"{A}/robots.txt"] = Answer(200, "User-agent: *\nDisallow: /*?")
    assert (await world.refresh(), len(world.documents)) == ([], 3)


async def test_an_edit_whose_text_could_not_be_read_is_not_hidden_by_a_304(monkeypatch):
    world = await indexed(web := site(3))
    web[f"{A}/1"] = cached(article("Edited."))
    with monkeypatch.context() as patch:
        patch.setattr("crawlpipe.agents.classify.main_text.extract", lambda source: 1 / 0)
        assert await world.refresh() == []
    assert await world.refresh() == [("changed", f"{A}/1")]


async def test_a_file_that_was_first_seen_as_an_asset_is_a_document_once_it_is_linked():
    web = {f"{A}/": article("Home.", "/1", head='<img src="/m.txt">'), f"{A}/1": article("One.", "/m.txt")}
    web[f"{A}/m.txt"] = Answer(200, "A manual.", (("Content-Type", "text/plain"),))
    assert sorted((await indexed(web, "scope.assets=true")).documents) == sorted(web)


@pytest.mark.parametrize(
    "broken", [dict.fromkeys(site(10), article("Back soon.")), {f"{A}/": Answer(403)}], ids=["notice", "empty folder"]
)
async def test_a_small_site_that_has_broken_loses_no_document(broken):
    world = await indexed(web := site(10))
    web.clear()
    web.update(broken)
    await world.refresh()
    assert (len(world.documents), world.figures["withheld"]) == (10, 9)


async def test_a_host_that_answers_404_to_everything_loses_no_document_while_another_follows_its_site():
    world = await indexed(web := site(30) | site(20, B))
    await world.seed(f"{B}/").finish()
    for url in (*site(20, B), f"{A}/1"):
        del web[url]
    assert (await world.refresh(), world.figures["withheld"]) == ([("removed", f"{A}/1")], 20)
    assert len(await world.refresh(allow_removals=True)) == 20
