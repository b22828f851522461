"""A consumer that applies the topic in order holds exactly the site's documents."""

import json
import random

import pytest

from crawlpipe.agents.documents.pages import EARLY_SECONDS
from crawlpipe.model.document_updates import RemoveDocuments, update_message
from crawlpipe.model.messages import Message
from tests.support.documents import HTML, NOINDEX, A, IndexWorld, article, cached, indexed, site
from tests.support.memory import Answer, moved

LOGIN_FORM = Answer(200, "<main><p>Please log in.</p><form><input type=password name=p></form></main>", HTML)


def aliases(world):
    return {
        url.removeprefix(A): [each.removeprefix(A) for each in value["aliases"]]
        for url, value in world.documents.items()
    }


async def test_a_document_has_its_fields_key_and_header():
    world = await indexed({f"{A}/": article("Hello there.", title="Home")})
    (record,) = world.log.topics["documents"][0]
    assert (record.key, record.header("change")) == (f"default {A}/".encode(), b"added")
    result = world.final(f"{A}/")
    copied = {name: result[name] for name in ("url", "text_digest", "metadata", "content_type", "fetched_at")}
    own = {"crawl": "default", "change": "added", "title": "Home", "main_text": "Hello there.", "aliases": []}
    assert json.loads(record.value) == {**copied, **own, "meta": {"k": 1}}


async def test_a_refresh_gives_exactly_the_changes():
    world = await indexed(web := site(6))
    assert await world.refresh() == []
    web[f"{A}/1"], web[f"{A}/2"] = article("Edited.", "/new"), article("This is page 2.", title="Renamed")
    web[f"{A}/new"], web[f"{A}/3"] = article("A new page."), Answer(410)
    web[f"{A}/4"] = article("This is page 4.", head='<meta name="description" content="only metadata">')
    changes = [("added", f"{A}/new"), ("changed", f"{A}/1"), ("changed", f"{A}/2"), ("removed", f"{A}/3")]
    assert await world.refresh() == changes
    assert world.figures == {"added": 1, "changed": 2, "removed": 1, "unchanged": 3}
    assert (await world.refresh(), world.figures) == ([], {"unchanged": 6})


@pytest.mark.parametrize(
    "answer",
    [
        Answer(404),
        Answer(410),
        article("This is page 1.", head=NOINDEX),
        article("This is page 1.", headers=[("X-Robots-Tag", "noindex")]),
        article(""),
        moved(301, "/2"),
        moved(308, "https://elsewhere.example/"),
        Answer(200, '<meta http-equiv="refresh" content="0; url=/2">', HTML),
    ],
)
@pytest.mark.parametrize("mode", ["external", "internal"])
async def test_a_page_that_is_gone_is_removed(answer, mode):
    world = await indexed(web := site(3), f"redirect.mode={mode}")
    web[f"{A}/1"] = answer
    assert await world.refresh() == [("removed", f"{A}/1")]


async def test_a_robots_rule_removes_a_page_and_its_end_brings_it_back_though_the_page_is_cached():
    web = {url: cached(answer) for url, answer in site(3).items()}
    world = await indexed(web)
    web[f"{A}/robots.txt"] = Answer(200, "User-agent: *\nDisallow: /1")
    assert await world.refresh() == [("removed", f"{A}/1")]
    del web[f"{A}/robots.txt"]
    assert await world.refresh() == [("added", f"{A}/1")]


async def test_a_page_that_the_scope_now_denies_is_removed():
    world = await indexed(site(3))
    world.configure("default", "scope.deny=/1$")
    assert await world.refresh() == [("removed", f"{A}/1")]


@pytest.mark.parametrize(
    "answer",
    [
        Answer(500),
        Answer(503),
        Answer(403),
        Answer(401),
        Answer(fault="timeout"),
        moved(302, "/2"),
        moved(301, "/login?next=1"),
        LOGIN_FORM,
        Answer(200, NOINDEX + LOGIN_FORM.body, HTML),
        article("Cut. " * 1000),
        article("Cut. " * 1000, head=NOINDEX),
    ],
)
async def test_trouble_leaves_a_document_as_it_is(answer):
    world = await indexed(web := site(3), "fetch.max_bytes=2000")
    web[f"{A}/1"] = answer
    assert await world.refresh() == []


async def test_pages_with_one_text_are_one_document_under_the_canonical_url_or_else_the_shortest():
    canonical = '<link rel="canonical" href="/c/long">'
    web = {f"{A}/": article("Home.", "/index.html", "/s/longer", "/s", "/c", "/c/long", "/u?utm=1")}
    web |= {f"{A}/index.html": article("Home."), f"{A}/s/longer": article("S.", head='<link rel=canonical href="/x">')}
    web |= {f"{A}/s": article("S."), f"{A}/c": article("C.", head=canonical), f"{A}/c/long": article("C.")}
    world = IndexWorld(web).seed(f"{A}/")
    assert len(await world.finish()) == 3
    assert aliases(world) == {"/": ["/index.html"], "/s": ["/s/longer"], "/c/long": ["/c"]}


async def test_the_same_text_on_two_hosts_is_two_documents():
    world = IndexWorld({f"{A}/": article("Same."), "https://b.example/": article("Same.")})
    assert len(await world.seed(f"{A}/").seed("https://b.example/").finish()) == 2


async def test_an_edit_under_several_urls_is_one_change_however_slow_the_pass():
    web = {f"{A}/": article("Home.", "/a", "/a2", "/a3"), **{f"{A}/{n}": article("Old.") for n in ("a", "a2", "a3")}}
    world = await indexed(web)
    web |= {f"{A}/{name}": article("New.") for name in ("a", "a2", "a3")}
    world.configure("default", f"politeness.delay={EARLY_SECONDS * 2}")
    await world.begin_pass()
    for _ in range(25):
        await (await world.run(EARLY_SECONDS / 2)).deliver_updates()
    assert await world.finish() == [("changed", f"{A}/a")]


async def test_a_long_first_pass_gives_its_documents_as_it_goes_and_corrects_a_url_at_its_end():
    web = {f"{A}/": article("Home.", "/long", "/b", "/c", "/s"), f"{A}/long": article("S."), f"{A}/s": article("S.")}
    world = IndexWorld(web, f"politeness.delay={EARLY_SECONDS}").seed(f"{A}/")
    for _ in range(9):
        await (await world.run(EARLY_SECONDS / 2)).deliver_updates()
    assert world.summary().open and world.changes() == [("added", f"{A}/"), ("added", f"{A}/long")]
    assert await world.finish() == [("added", f"{A}/s"), ("removed", f"{A}/long")]
    assert world.figures == {"added": 2}


async def test_an_alias_that_answers_304_takes_over_from_a_deleted_page():
    web = site(2) | {f"{A}/": article("Home.", "/1", "/1/copy"), f"{A}/1/copy": cached(article("This is page 1."))}
    world = await indexed(web)
    del web[f"{A}/1"]
    assert await world.refresh() == [("added", f"{A}/1/copy"), ("removed", f"{A}/1")]
    assert world.documents[f"{A}/1/copy"]["main_text"] == "This is page 1."


async def test_a_new_alias_is_written_but_counts_as_no_change():
    world = await indexed(web := site(2))
    web[f"{A}/1"] = web[f"{A}/1/copy"] = article("This is page 1.", "/1/copy")
    await world.refresh()
    *_, last = records = world.log.topics["documents"][0]
    assert (aliases(world)["/1"], world.figures) == (["/1/copy"], {"unchanged": 2})
    assert records[int(last.header("same-as"))].key == last.key and int(last.header("same-as")) < last.place.offset


async def test_aliases_give_way_to_the_message_limit():
    urls = [f"{A}/{'x' * 400}{n}" for n in range(60)]
    web = {
        f"{A}/": article("Home.", *urls[:3]),
        **{url: article("Word. " * 2000, *urls[n : n + 2]) for n, url in enumerate(urls)},
    }
    world = await indexed(web, "scope.max_depth=99", "scope.traps=false", "output.body=false", limit=20_000)
    assert 0 < len(world.documents[urls[0]]["aliases"]) < 59


@pytest.mark.parametrize(("count", "gone", "withheld"), [(3, 3, 3), (3, 2, 0), (20, 11, 11), (20, 10, 0), (19, 18, 0)])
async def test_removals_are_withheld_if_they_are_all_or_over_half_of_twenty(count, gone, withheld):
    world = await indexed(web := site(count))
    for url in list(web)[-gone:]:
        del web[url]
    assert len(await world.refresh()) == gone - withheld
    assert world.figures.get("withheld", 0) == withheld
    assert [await world.refresh() for _ in range(3)] == [[]] * 3
    assert len(await world.refresh(allow_removals=True)) == withheld
    assert len(world.documents) == count - gone


@pytest.mark.parametrize("answer", [Answer(404), Answer(503), article("We are down for maintenance.", head=NOINDEX)])
async def test_a_site_that_is_down_for_some_passes_loses_nothing_not_even_a_page_with_no_link(answer):
    world = await indexed(web := site(4))
    web[f"{A}/"] = article("This is the home page.", "/1")
    healthy = dict(web)
    web.update(dict.fromkeys(web, answer))
    assert [await world.refresh() for _ in range(3)] == [[]] * 3
    web.update(healthy)
    assert (await world.refresh(), world.figures) == ([], {"unchanged": 4})
    web[f"{A}/3"] = article("Edited.")
    assert await world.refresh() == [("changed", f"{A}/3")]


async def test_a_withheld_removal_is_not_made_on_a_later_server_error():
    world = await indexed(web := site(4))
    healthy = dict(web)
    web.clear()
    await world.refresh()
    web.update(healthy | {f"{A}/1": Answer(500)})
    assert await world.refresh() == []


async def test_a_site_that_has_moved_all_its_pages_keeps_the_old_until_removals_are_allowed():
    world = await indexed(web := site(20))
    web |= {f"{A}/new{url.removeprefix(A)}": answer for url, answer in web.items()}
    web |= {url: moved(301, f"/new{url.removeprefix(A)}") for url in site(20)}
    assert {change for change, _ in await world.refresh()} == {"added"}
    assert await world.refresh() == []
    assert len(await world.refresh(allow_removals=True)) == 20


async def test_a_cancelled_pass_removes_nothing():
    world = await indexed(web := site(6), "politeness.delay=1")
    web.clear()
    await world.begin_pass()
    await world.run(4)
    world.configure("default", state="cancelled")
    assert world.urls and await world.finish() == []


async def test_a_new_incarnation_keeps_the_documents_and_visits_those_that_it_does_not_find():
    world = await indexed(web := site(4))
    web[f"{A}/"], web[f"{A}/2"] = article("This is the home page.", "/1"), article("Edited.", "/elsewhere")
    del web[f"{A}/3"]
    world.configure("default", incarnation=1)
    assert await world.seed(f"{A}/").finish() == [("changed", f"{A}/2"), ("removed", f"{A}/3")]
    assert f"{A}/elsewhere" in world.urls


async def test_removing_a_crawls_documents_leaves_tombstones_and_ignores_its_late_updates():
    world = await indexed(site(3))
    updates = [Message(each.topic, "", each.value, 0) for each in world.log.topics["document-updates"][0]]
    await world.log.publish([update_message(RemoveDocuments("default", 1)), *updates[:-1]])
    await (await world.run(EARLY_SECONDS * 2)).deliver_updates()
    await (await world.run(EARLY_SECONDS * 2)).deliver_updates()
    assert [change for change, _ in world.changes()] == ["removed"] * 3
    assert (world.documents, world.pipeline.progress.documents) == ({}, {})


async def test_documents_can_be_turned_on_for_a_crawl_whose_pages_are_cached():
    world = await indexed({url: cached(answer) for url, answer in site(3).items()}, "output.documents=false")
    world.configure("default", "output.documents=true")
    assert len(await world.refresh()) == 3


async def test_outlinks_assets_and_posts_are_no_documents():
    web = {f"{A}/": article("Home.", "https://b.example/", head='<img src="/i">'), "https://b.example/": article("B.")}
    web |= {f"{A}/i": article("An asset."), f"{A}/search": article("Found.")}
    world = IndexWorld(web, "scope.assets=true", "scope.check_outlinks=true").seed(f"{A}/search", form={"q": "x"})
    assert await world.seed(f"{A}/").finish() == [("added", f"{A}/")]
    assert world.summary().totals["successful"] == {"http_200": 4}


async def test_an_unreadable_update_is_rejected_and_the_rest_go_on():
    world = IndexWorld(site(2)).seed(f"{A}/")
    world.log.append(Message("document-updates", "", b"nonsense", 0))
    assert len(await world.finish()) == 2
    assert [each["value"] for each in world.values("rejected")] == ["nonsense"]


async def test_state_does_not_grow_while_pages_come_and_go():
    world, sizes = await indexed(web := site(4)), []
    for number in range(8):
        web.pop(f"{A}/news{number - 1}", None)
        web[f"{A}/1"], web[f"{A}/news{number}"] = article("This is page 1.", f"/news{number}"), article(f"{number}.")
        await world.refresh()
        sizes.append(sum(value is not None for value in world.log.compacted("document-state", 0).values()))
    assert len(set(sizes[3:])) == 1


@pytest.mark.parametrize("seed", range(8))
async def test_through_crashes_and_replays_each_pass_ends_with_the_sites_documents(seed, monkeypatch):
    monkeypatch.setattr("crawlpipe.agents.documents.partition_loop.MAX_UNSAVED_BYTES", 700)
    chance, paths = random.Random(seed), [f"/{'x' * n}" for n in range(1, 9)]
    world = await indexed(web := {f"{A}/": article("Home.", *paths)})
    for _ in range(6):
        texts = {path: chance.choice(["One.", "Two.", "Three.", "Four.", None]) for path in paths}
        web |= {A + path: cached(article(text)) if text else Answer(404) for path, text in texts.items()}
        before, world.transactions_left = world.documents, chance.randrange(8)
        await world.begin_pass()
        await world.run(chance.random())
        world.log.committed["fetched"] = chance.randrange(world.log.committed["fetched"])
        changes = await world.finish()
        groups = [[path for path in paths if texts[path] == text] for text in set(texts.values()) - {None}]
        assert aliases(world) == {"/": [], **{group[0]: group[1:] for group in groups}}
        assert all(
            each["main_text"] == texts.get(url.removeprefix(A), "Home.") for url, each in world.documents.items()
        )
        differing = {
            url for url in before.keys() | world.documents.keys() if before.get(url) != world.documents.get(url)
        }
        assert [url for _, url in sorted(changes, key=lambda each: each[1])] == sorted(differing)


async def test_a_document_has_no_ignored_parameter_and_outlasts_a_robots_rule_against_one():
    web = {f"{A}/": article("Home.", "/a?utm_source=x", "/b?utm_source=x", "/c"), f"{A}/c": article("C.", "/a")}
    web |= {f"{A}/a": article("A."), f"{A}/b?utm_source=x": article("B.")}
    web[f"{A}/robots.txt"] = Answer(200, "User-agent: *\nDisallow: /a?")
    world = await indexed(web, "scope.ignore_parameters=tracking")
    assert aliases(world) == {"/": [], "/a": [], "/b": [], "/c": []}
    for text in ("Edited.", "Edited again."):
        web[f"{A}/a"] = article(text)
        assert await world.refresh() == [("changed", f"{A}/a")]


async def test_a_page_that_only_frames_a_picture_is_no_document():
    web = {
        f"{A}/": article("Home.", "/detail?media=a.png", "/about/b.png"),
        f"{A}/detail?media=a.png": article("Size."),
    }
    world = await indexed(web | {f"{A}/about/b.png": article("How it was drawn. " * 100)})
    assert sorted(aliases(world)) == ["/", "/about/b.png"]


async def test_removing_documents_spares_those_of_a_crawl_that_has_begun_meanwhile():
    world = await indexed(web := site(3))
    web[f"{A}/"] = article("This is the home page.", "/1")
    world.configure("default", incarnation=1)
    await world.seed(f"{A}/").run()
    world.log.append(update_message(RemoveDocuments("default", 1)))
    assert await world.finish() == [("removed", f"{A}/2")]
