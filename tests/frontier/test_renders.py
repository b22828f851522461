"""Pages that are parked for the render stage, and the resources that it orders. The tests play the browser."""

import asyncio

import pytest
from msgspec.structs import replace

from crawlpipe.agents.fetch.response_batcher import response_message
from crawlpipe.agents.render.answers import Answers
from crawlpipe.agents.render.requests import Miss, Wanted
from crawlpipe.agents.render.resource_orders import QueueLoader, ResourceCache
from crawlpipe.model.rendering import Rendering
from crawlpipe.model.renders_topic import RenderJob, decode_renders
from crawlpipe.model.responses import decode_response
from tests.support.memory import Answer, World, moved, page

A, B = "http://a.example", "http://b.example"
SHELL = page(head="<script src=app.js></script>", headers=[("Set-Cookie", "own=1")])


class RenderWorld(World):
    def __init__(self, web, *settings, pages=("/",)):
        super().__init__({A + path: SHELL for path in pages} | web, "render.mode=auto", *settings)
        for path in pages:
            self.seed(A + path)

    @property
    def told(self):
        return [decode_renders(record.value) for record in self.log.topics["renders"][0]]

    @property
    def jobs(self):
        return [each for each in self.told if isinstance(each, RenderJob)]

    async def read(self, place):
        return decode_response(self.log.topics["fetched"][0][place.offset].value)

    async def load(self, job, url, kind="code"):
        """Returns the body that the page would get, or a `Miss`. Each load has a new cache, as on a new worker."""

        async def ask(order):
            self.tell(order)
            await self.run()
            answers = Answers()
            for message in self.told:
                answers.add(message)
            return await asyncio.wait_for(answers.wait_for(job.id, order.resource.ask), 1)

        response, _ = await self.read(job.source)
        got = await QueueLoader(response, self.named("default"), ask, self.read, ResourceCache())(Wanted(url, kind))
        return got if isinstance(got, Miss) else (got.status, got.body)

    async def finish(self, job, markup="<title>Rendered</title>", **fields):
        response, _ = await self.read(job.source)
        turn, rendering = replace(response.turn, number=job.turn), Rendering(job.source, **fields)
        rendered = replace(response, turn=turn, at=self.now, rendered=rendering)
        self.log.append(response_message(rendered, markup.encode(), 0, self.log.limit))
        return await self.run()

    def sent(self, url):
        return [each.headers for each in self.requests if each.url == url]


async def test_a_shell_stays_open_until_it_is_rendered_and_counts_once():
    world = await RenderWorld({f"{A}/plain": page(), f"{A}/app.js": Answer(body="code")}).run()
    (job,) = world.jobs
    assert (world.summary().open, world.finals()) == (1, [])
    assert await world.load(job, f"{A}/app.js") == (200, b"code")
    for _ in "ab":  # As after a crash of the render stage.
        await world.finish(job, "<title>Rendered</title><a href=plain></a>")
    assert [(each["url"], each["title"], bool(each["rendered"])) for each in world.finals()] == [
        (f"{A}/", "Rendered", True),
        (f"{A}/plain", None, False),
    ]
    assert (world.summary().open, world.summary().totals["successful"]) == (0, {"http_200": 2})
    assert world.urls == [f"{A}/", f"{A}/app.js", f"{A}/plain"] and min(world.gaps("a.example")) >= 0.5
    assert [(each["purpose"], each["group"]) for each in world.tries(f"{A}/app.js")] == [("resource", "disregard")]


@pytest.mark.parametrize(
    ("headers", "requests"), [((), 1), ((("Cache-Control", "private, no-store"),), 2), ((("Vary", "Referer"),), 2)]
)
async def test_pages_share_a_resource_unless_it_is_marked_no_store(headers, requests):
    world = await RenderWorld({f"{B}/lib.js": Answer(body="code", headers=headers)}, pages=("/1", "/2")).run()
    assert [await world.load(job, f"{B}/lib.js") for job in world.jobs] == [(200, b"code")] * 2
    assert len(world.sent(f"{B}/lib.js")) == requests


async def test_a_resource_goes_ahead_of_waiting_pages_and_spends_no_budget():
    others = {f"{A}/{n}": page() for n in range(9)}
    world = RenderWorld({f"{A}/app.js": Answer(), **others}, "scope.max_pages=10")
    for url in others:
        world.seed(url)
    while not world.jobs:
        await world.run(0.2)
    await world.load(world.jobs[0], f"{A}/app.js")
    await world.finish(world.jobs[0])
    assert world.urls.index(f"{A}/app.js") < 5 and world.summary().totals["successful"] == {"http_200": 10}


@pytest.mark.parametrize(
    ("path", "answer", "expected"),
    [
        ("/gone", Answer(404, "no"), (404, b"no")),
        ("/moved", moved(302, "/elsewhere"), (302, b"")),
        ("/flaky", [Answer(503), Answer(body="code")], (200, b"code")),
        ("/broken", Answer(500), Miss("http_500", failed=True)),
        ("/private", Answer(), Miss("robots_disallowed")),
        ("/denied", Answer(), Miss("out_of_scope")),
    ],
)
async def test_how_a_resource_ends(path, answer, expected):
    robots = Answer(body="User-agent: *\nDisallow: /private")
    world = await RenderWorld({A + path: answer, f"{A}/robots.txt": robots}, "scope.deny=denied").run()
    assert await world.load(world.jobs[0], A + path) == expected
    assert not {f"{A}/private", f"{A}/denied", f"{A}/elsewhere"} & set(world.urls)
    assert "failure" not in world.summary().totals or not world.summary().totals["failure"]


async def test_only_the_pages_own_host_gets_cookies():
    web = {f"{B}/": page(headers=[("Set-Cookie", "other=1")]), f"{B}/next": page()}
    world = await RenderWorld(web, "fetch.cookies=crawl").seed(f"{B}/").run()
    for origin in (A, B):
        await world.load(world.jobs[0], f"{origin}/data", "data")
    await world.seed(f"{B}/next").run()
    cookies = [world.sent(url)[0].get("Cookie") for url in (f"{A}/data", f"{B}/data", f"{B}/next")]
    assert cookies == ["own=1", None, "other=1"]


async def test_pages_with_other_cookies_share_code_but_no_data():
    pages = {f"{A}/{n}": page(head="<script></script>", headers=[("Set-Cookie", f"item={n}")]) for n in "12"}
    world = await RenderWorld(
        {**pages, f"{A}/api": lambda asked: Answer(body=asked["Cookie"])}, pages=("/1", "/2")
    ).run()
    assert [await world.load(job, f"{A}/api", "data") for job in world.jobs] == [(200, b"item=1"), (200, b"item=2")]
    assert [await world.load(job, f"{A}/app.js") for job in world.jobs] and len(world.sent(f"{A}/app.js")) == 1


@pytest.mark.parametrize("broken", [Answer(404), Answer(body="x" * 3000)])
async def test_a_page_that_is_fetched_again_asks_again_for_a_script_that_was_missing_or_cut(broken):
    world = await RenderWorld({f"{A}/app.js": [broken, Answer(body="code")]}, "fetch.max_bytes=2000").run()
    for expected in (False, True, True):
        assert (await world.load(world.jobs[-1], f"{A}/app.js") == (200, b"code")) == expected
        await world.finish(world.jobs[-1])
        await world.seed(f"{A}/", refetch=True).run()
    assert len(world.sent(f"{A}/app.js")) == 2


async def test_a_resource_that_has_used_up_its_attempts_gets_one_from_each_later_page():
    world = await RenderWorld({f"{A}/app.js": Answer(500)}, pages=("/1", "/2")).run()
    assert [await world.load(job, f"{A}/app.js") for job in world.jobs] == [Miss("http_500", failed=True)] * 2
    assert len(world.sent(f"{A}/app.js")) == world.named("default").settings.retry.attempts + 1


@pytest.mark.parametrize(("policy", "jobs"), [("img-src *; sandbox", 0), ("sandbox allow-scripts", 1)])
async def test_a_page_that_forbids_scripts_is_not_rendered(policy, jobs):
    shell = page(head="<script></script>", headers=[("Content-Security-Policy", policy)])
    assert len((await RenderWorld({f"{A}/": shell}).run()).jobs) == jobs


async def test_a_navigation_is_a_redirect():
    world = await RenderWorld({f"{A}/new": page()}).run()
    await world.finish(world.jobs[0], "", redirect=f"{A}/new")
    assert world.ending(f"{A}/") == ("disregard", "redirected")
    assert [hop["url"] for hop in world.final(f"{A}/new")["chain"]] == [f"{A}/"]


async def test_turning_rendering_off_releases_parked_pages_and_counts_shells():
    world = await RenderWorld({}).run()
    world.configure("default", "render.mode=never")
    await world.run()
    await world.finish(world.jobs[0])  # It comes too late.
    assert (world.final(f"{A}/")["rendered"], world.summary().open, world.summary().shells) == (None, 0, 1)


@pytest.mark.parametrize(("mode", "routes"), [("never", []), ("auto", ["#/a", "#!/b"])])
async def test_a_route_is_a_page_only_in_a_crawl_that_renders(mode, routes):
    world = await World({f"{A}/": page("#/a", "#!/b", "#section")}, f"render.mode={mode}").seed(f"{A}/").run()
    assert [each["url"] for each in world.finals()] == [f"{A}/{route}" for route in ("", *routes)]
    assert set(world.urls) == {f"{A}/"}


async def test_a_seed_that_is_a_shell_is_noticed_behind_a_long_menu():
    shell = page(*(f"http://b.example/{n}" for n in range(60)), head='<script></script><div id="root"></div>')
    world = await RenderWorld({f"{A}/": shell}, "render.mode=never").run()
    assert [each.get("shell") for each in world.values("orders") if each.get("label") == "http_200"] == [True]
