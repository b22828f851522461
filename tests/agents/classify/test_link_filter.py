"""Which links become orders."""

import gzip

import pytest

from crawlpipe.agents.classify.link_filter import MAX_NESTING
from tests.support.memory import Answer, World, moved, page

A, B = "http://a.example", "http://b.example"
AROUND = [f"{A}/d/in", f"{A}/up", "https://www.a.example/d/www", "http://sub.a.example/", f"{B}/"]


def css(text):
    return Answer(200, text, (("Content-Type", "text/css"),))


def sitemap(*urls, root="urlset", entry="url"):
    return f"<{root}>{''.join(f'<{entry}><loc>{url}</loc></{entry}>' for url in urls)}</{root}>"


@pytest.mark.parametrize(
    ("settings", "entered"),
    [
        (["scope.mode=prefix"], [0, 2]),
        ([], [0, 1, 2]),
        (["scope.mode=domain"], [0, 1, 2, 3]),
        (["scope.mode=any"], [0, 1, 2, 3, 4]),
        (["scope.allow=b.example"], [0, 1, 2, 4]),
        (["scope.allow=*.a.example", "scope.deny=/up$"], [0, 2, 3]),
    ],
)
async def test_the_scope_decides_and_the_result_still_lists_every_link(settings, entered):
    world = await World({f"{A}/d/": page(*AROUND)}, *settings).seed(f"{A}/d/").run()
    assert set(world.urls[1:]) == {AROUND[number] for number in entered}
    assert [link["url"] for link in world.final(f"{A}/d/")["links"]] == AROUND
    assert sum(world.summary().dropped.values()) == len(AROUND) - len(entered)


async def test_what_is_dropped_is_counted_by_cause():
    web = {
        f"{A}/": page("1", "no", f"{B}/", "x/" * 9, "y" * 9000),
        f"{A}/1": page("2"),
        f"{A}/no": page("3", head='<meta name=robots content="nofollow,noindex">'),
    }
    world = await World(web, "scope.max_depth=1").seed(f"{A}/").run()
    causes = ["nofollow", "out_of_scope", "repeated_segments", "too_deep", "url_too_long"]
    assert world.summary().dropped == dict.fromkeys(causes, 1)
    assert world.final(f"{A}/no")["noindex"] is True


async def test_assets_are_fetched_on_any_host_at_no_cost_in_depth():
    web = {f"{A}/": page(head=f'<link rel=stylesheet href="{B}/s.css">'), f"{B}/s.css": css("a{background:url(i.png)}")}
    assert (await World(web).seed(f"{A}/").run()).urls == [f"{A}/"]
    world = await World(web, "scope.assets=true", "scope.max_depth=0").seed(f"{A}/").run()
    assert [(each["url"], each["depth"]) for each in world.finals()] == [(url, 0) for url in [*web, f"{B}/i.png"]]


async def test_style_sheets_cannot_import_for_ever():
    web = {f"{A}/": page(head="<link rel=stylesheet href=1>")} | {
        f"{A}/{n}": css(f"@import '{n + 1}';") for n in range(99)
    }
    assert len((await World(web, "scope.assets=true").seed(f"{A}/").run()).urls) == 1 + MAX_NESTING


async def test_an_outlink_is_fetched_to_the_end_of_its_redirects_and_no_further():
    web = {f"{A}/": page(f"{B}/"), f"{B}/": moved(301, "http://c.example/"), "http://c.example/": page("1", f"{A}/1")}
    assert (await World(web, "scope.check_outlinks=true").seed(f"{A}/").run()).urls == list(web)


async def test_a_page_first_met_as_an_outlink_is_followed_when_a_link_reaches_it():
    web = {f"{A}/": page(f"{B}/x"), f"{B}/": page("x"), f"{B}/x": page("y")}
    world = await World(web, "scope.check_outlinks=true").seed(f"{A}/").run()
    assert (await world.seed(f"{B}/").run()).urls[-2:] == [f"{B}/x", f"{B}/y"]


async def test_a_seed_that_is_a_sitemap_is_read_and_is_no_page():
    web = {
        f"{A}/index": Answer(200, sitemap(f"{A}/more", root="sitemapindex", entry="sitemap")),
        f"{A}/more": Answer(200, gzip.compress(sitemap(f"{A}/1", f"{B}/").encode())),
    }
    world = await World(web, "scope.max_depth=0").seed(f"{A}/index").run()
    answer = world.tries(f"{A}/index")[-1]
    assert (answer["purpose"], answer["reason"], answer["answers_seed"]) == ("sitemap", "sitemap_read", True)
    assert [each["url"] for each in world.finals()] == [f"{A}/1"]


async def test_sitemaps_in_robots_txt_are_read_only_when_asked_for():
    web = {f"{A}/robots.txt": Answer(200, f"Sitemap: {A}/map"), f"{A}/map": Answer(200, sitemap(f"{A}/1"))}
    assert (await World(web).seed(f"{A}/x").run()).urls == [f"{A}/x"]
    assert (await World(web, "scope.sitemaps=true").seed(f"{A}/x").run()).urls == [f"{A}/x", f"{A}/map", f"{A}/1"]


async def test_a_feed_seeded_with_every_yields_each_entry_once():
    def feed(*paths):
        return Answer(
            200, f"<rss><channel>{''.join(f'<item><link>{A}{p}</link></item>' for p in paths)}</channel></rss>"
        )

    world = await World({f"{A}/feed": [feed("/1"), feed("/2", "/1")]}).seed(f"{A}/feed", every=60).run(150)
    assert [url.removeprefix(A) for url in world.urls] == ["/feed", "/1", "/feed", "/2", "/feed"]


async def test_very_many_links_travel_in_messages_that_fit():
    world = World({f"{A}/": page(*(f"{n}-{'x' * 3000}" for n in range(1200)))}, limit=5_000_000)
    await world.seed(f"{A}/").run(1.2)
    assert world.summary().open == 1200
    assert max(len(record.value) for records in world.log.topics["orders"].values() for record in records) < 400_000
