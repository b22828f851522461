"""A real browser, with a dict in place of the queue."""

import asyncio
import contextlib
import json
import time
import uuid

import psutil
import pytest
import pytest_asyncio

from crawlpipe.agents.render import browser as browsers
from crawlpipe.agents.render import renderer, tab
from crawlpipe.agents.render.page_loads import MAX_ORDERS_AT_ONCE
from crawlpipe.agents.render.requests import Got, Miss
from crawlpipe.inputs.config.load import apply_changes, load_config
from crawlpipe.kafka.task_group import TaskGroup
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.messages import NOWHERE
from crawlpipe.model.orders import Lineage, Order
from crawlpipe.model.responses import Response
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.parsing.html.tree import build_tree
from tests.support.js_apps import needs_browser

pytestmark = [needs_browser, pytest.mark.asyncio(loop_scope="module")]

URL = "https://a.example/app"
BEGAN = 1_700_000_000.0
TYPES = {"js": "text/javascript", "css": "text/css"}
SHOW = "const show = (t) => document.body.append(t), load = () => fetch('/d').then((r) => r.text()).then(show);"


class Page:
    """One render. `files` maps a path or URL to a body, or to a `Miss`."""

    def __init__(self, render, markup, files, settings, wait):
        self.asked, self._files, self._wait = [], {"/d": "done", **files}, wait
        order = Order(id="o", crawl="c", url=URL, host="a.example", lineage=Lineage(URL), priority=1.0)
        exchange = Exchange(URL, BEGAN, BEGAN, status=200, headers=[("Content-Type", "text/html")])
        crawl = apply_changes(CrawlSettings(), load_config(None, ["render.mode=always", *settings]).crawl)
        self._work = render(
            Response(Turn(order, "k", "t"), BEGAN, exchange), markup.encode(), NOWHERE, crawl, self._load
        )

    def __await__(self):
        response, body = yield from self._work.__await__()
        self.markup, self.rendering = body.decode(), response.rendered
        self.text = build_tree(self.markup).remove("script").text.strip()
        self.failure = response.stop and response.stop.outcome.detail
        self.missed = {each.url.removeprefix("https://a.example"): each.why for each in self.rendering.missed}
        return self

    async def _load(self, wanted):
        self.asked.append(wanted)
        await asyncio.sleep(self._wait)
        body = self._files.get(wanted.url.removeprefix("https://a.example").partition("?")[0], "")
        type = TYPES.get(wanted.url.rpartition(".")[2], "text/plain")
        return body if isinstance(body, Miss) else Got(NOWHERE, 200, [("Content-Type", type)], body.encode())


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def run():
    async with TaskGroup() as tasks:
        render = renderer.Renderer(browsers.Browser(None, tasks))

        def run(code, *settings, markup="", files={}, wait=0):  # noqa: B006
            return Page(render, f"<body>{markup}<script>{SHOW}{code}</script>", files, settings, wait)

        yield run


def chromium_processes():
    """The main process of each browser that this one has started."""
    found = []
    for each in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.NoSuchProcess):
            words = each.cmdline()
            if "--remote-debugging-pipe" in words and not any(word.startswith("--type=") for word in words):
                found.append(each)
    return found


LATE_WAYS = {
    "fetch": "load()",
    "xhr": "x = new XMLHttpRequest; x.onload = () => show(x.response); x.open('GET', '/d'); x.timeout = 1; x.send()",
    "blocking xhr": "const x = new XMLHttpRequest; x.open('GET', '/d', false); x.send(); show(x.response)",
    "timer": "setTimeout(load, 3000)",
    "timer after a late load": "setTimeout(() => fetch('/e').then(() => setTimeout(load, 300)), 4900)",
    "interval": "let n = 0; setInterval(() => ++n == 20 && load(), 100)",
    "animation": "let n = 0; (function frame() { ++n == 30 && load(); requestAnimationFrame(frame) })()",
    "idle callback": "requestIdleCallback(load)",
    "race with a timeout": "fetch('/d', {signal: AbortSignal.timeout(10)}).then((r) => r.text()).then(show)",
    "spin": "const end = Date.now() + 200; while (Date.now() < end); load()",
    "messages": "let n = 0; onmessage = () => ++n < 3000 ? postMessage(0) : load(); postMessage(0)",
    "module": "import('/m.js').then(load)",
    "worker": "new Worker('/w.js').onmessage = (event) => show(event.data)",
    "database": "const r = indexedDB.open('a'); r.onupgradeneeded = () => r.result.createObjectStore('s');"
    "r.onsuccess = () => { r.result.transaction('s').objectStore('s').get(1).onsuccess = load }",
    "digest": "crypto.subtle.digest('SHA-256', new Uint8Array(30e6)).then(load)",
    "stream": "fetch('/d').then((r) => r.body.getReader().read()).then((r) => show(new TextDecoder().decode(r.value)))",
    "visibility": "new IntersectionObserver(load).observe(document.documentElement)",
    "dialogs": "alert(1); confirm(2); prompt(3); print(); onbeforeunload = () => 'Stay'; load()",
}
FILES = {"/m.js": "import '/n.js'", "/w.js": "fetch('/d').then((r) => r.text()).then((text) => postMessage(text))"}


async def test_it_waits_for_content_however_it_comes_while_the_machine_is_busy(run):
    pages = await asyncio.gather(*(run(code, files=FILES, wait=0.05) for code in LATE_WAYS.values()))
    assert {way: page.failure or page.text for way, page in zip(LATE_WAYS, pages, strict=True)} == dict.fromkeys(
        LATE_WAYS, "done"
    )


async def test_a_page_that_never_rests_is_read_all_the_same(run, monkeypatch):
    monkeypatch.setattr(tab, "MAX_OPEN_ENDED_SECONDS", 0.3)
    restless = (
        "setInterval(() => fetch('/poll?' + Date.now()), 400)",
        "(function again() { setTimeout(again) })()",
        "new Worker('/silent.js')",
        "document.body.animate({opacity: [0, 1]}, {duration: 100, iterations: Infinity})",
    )
    pages = await asyncio.gather(*(run(f"show('here'); {code}") for code in restless))
    assert [(page.text, page.failure) for page in pages] == [("here", None)] * len(restless)


async def test_two_renders_see_the_same_time_and_random_numbers(run):
    code = "setTimeout(() => show(JSON.stringify([Date.now(), Math.random(), Math.random(), ...ids])), 1000)"
    code = f"const ids = [crypto.randomUUID(), crypto.getRandomValues(new Uint32Array(1))[0]]; {code}"
    first, second = [json.loads((await run(code)).text) for _ in "ab"]
    assert first == second and first[0] == BEGAN * 1000 + 1000 and first[1] != first[2]
    assert uuid.UUID(first[3]).version == 4 and first[4] > 0


async def test_wait_for_runs_later_timers_and_fails_a_page_with_no_match(run):
    late = "setTimeout(() => document.body.innerHTML = '<h1>late</h1>', 20000)"
    assert (await run(late)).text == ""
    assert (await run(late, "render.wait_for=h1")).text == "late"
    hidden = "document.body.attachShadow({mode: 'open'}).innerHTML = '<h1>deep</h1>'"
    assert (await run(hidden, "render.wait_for=body h1")).text == "deep"
    failed = await run("", "render.wait_for=h1", "render.timeout=4")
    assert failed.failure == "Nothing matched render.wait_for, h1, at render.timeout, 4 s."


async def test_waits_for_the_queue_do_not_count_as_time_in_the_browser(run):
    page = await run("load()", "render.timeout=5", wait=5.2)
    assert (page.text, page.failure) == ("done", None)


async def test_a_page_that_waits_gives_up_its_tab_and_asks_for_nothing_twice(run, monkeypatch):
    monkeypatch.setattr(renderer, "MAX_WAIT_IN_TAB_SECONDS", 0.1)
    count = browsers.TABS_PER_CORE * browsers.usable_cores() + 1
    pages = await asyncio.gather(*(run("fetch('/r?' + Math.random()).then(load)", wait=1) for _ in range(count)))
    assert [(page.text, len(page.asked)) for page in pages] == [("done", 2)] * count


async def test_a_page_whose_requests_differ_on_each_run_keeps_its_tab_in_the_end(run, monkeypatch):
    monkeypatch.setattr(renderer, "MAX_WAIT_IN_TAB_SECONDS", 0.1)
    monkeypatch.setattr(renderer, "MAX_TABS_GIVEN_UP", 1)
    count = browsers.TABS_PER_CORE * browsers.usable_cores() * 2
    pages = await asyncio.gather(
        *(run("fetch('/d?' + performance.timeOrigin).then(load)", wait=0.5) for _ in range(count))
    )
    assert {page.text for page in pages} == {"done"} and max(len(page.asked) for page in pages) == 3


async def test_what_is_refused_is_listed_and_never_asked_for(run):
    markup = (
        """<img src=/i.png><video src=/v.mp4 autoplay muted></video><iframe src=/frame></iframe>
    <style>@font-face { font-family: f; src: url(/f.woff2) } body { font-family: f }</style>"""
        + "text " * 20
    )
    code = """navigator.sendBeacon('/beacon'); new WebSocket('wss://a.example/socket'); new EventSource('/events');
    fetch('/post', {method: 'POST'}); fetch('/put', {method: 'PUT'}); open('/popup')"""
    page = await run(code, markup=markup)
    assert (page.asked, page.failure) == ([], None)
    assert page.missed == {
        "/i.png": "image",
        "/v.mp4": "media",
        "/frame": "frame",
        "/f.woff2": "font",
        "/beacon": "beacon",
        "wss://a.example/socket": "websocket",
        "/events": "event_stream",
        "/post": "post",
        "/put": "method",
        "/popup": "popup",
    }


async def test_render_post_allows_a_post_to_the_pages_own_host_alone(run):
    code = "for (const url of ['/api', '//b.example/api']) fetch(url, {method: 'POST', body: 'é'}); show('ok')"
    page = await run(code, "render.post=true")
    assert [(each.url, each.post.body) for each in page.asked] == [("https://a.example/api", "é")]
    assert page.missed == {"https://b.example/api": "post"}


@pytest.mark.parametrize(
    ("code", "target"),
    [
        ("location = '/next#/route'", "https://a.example/next#/route"),
        ("setTimeout(() => location.replace('//b.example/'), 2000)", "https://b.example/"),
        ("location = '/' + 'a'.repeat(1e6)", "https://a.example/".ljust(8193, "a")),
        ("location.reload()", None),
        ("location.hash = '/route'; history.pushState(0, '', '/pushed')", None),
        ("document.forms[0].submit()", None),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_script_that_leaves_the_page_is_a_redirect(run, code, target):
    page = await run(code, markup=f"<form method=post action=/form>{'here' * 20}</form>")
    assert (page.rendering.redirect, page.text, page.asked) == (target, "" if target else "here" * 20, [])


async def test_a_page_that_leaves_nothing_to_read_fails(run):
    causes = {
        "location = 'about:blank'": "Its scripts left no page to read.",
        "document.cookie = 'a=1'; location.reload()": f"It is still empty, and {URL} ended as reload.",
        "fetch('//b.example/d').then(load)": "It is still empty, and https://b.example/d ended as cors.",
        "show('Loading'); fetch('/q', {method: 'POST'})": "It is still empty, and https://a.example/q ended as post. "
        "render.post=true sends it.",
        "show('Loading'); nothing()": "It is still empty, and a script raised 'nothing is not defined'.",
    }
    assert {code: (await run(code)).failure for code in causes} == causes


async def test_the_markup_is_what_a_reader_sees(run):
    code = "host.attachShadow({mode: 'open'}).innerHTML = 'in <slot></slot>'; history.pushState(0, '', '/a/b')"
    page = await run(code, markup="<noscript>Enable it</noscript><div id=host>the shadow \ud7ff</div>")
    assert page.text == "in the shadow \ud7ff" and '<base href="https://a.example/a/b">' in page.markup
    cut = await run("show('é'.repeat(3000))", "fetch.max_bytes=2001")
    assert cut.rendering.truncated


async def test_each_page_gets_a_clean_context(run):
    code = "show(`[${document.cookie}${localStorage.length}]`); document.cookie = 'a=1'; localStorage.a = 1"
    assert [(await run(code)).text for _ in "ab"] == ["[0]", "[0]"]


@pytest.mark.parametrize(
    ("url", "miss", "words", "fails"),
    [
        ("/own.js", Miss("http_503", failed=True), 100, True),
        ("/own.js", Miss("robots_disallowed"), 0, True),
        ("/own.js", Miss("robots_disallowed"), 1, True),
        ("/own.js", Miss("robots_disallowed"), 20, False),
        ("/own.js", Miss("out_of_scope"), 1, False),
        ("https://b.example/x.js", Miss("robots_disallowed"), 1, False),
        ("https://b.example/x.js", Miss("timeout", failed=True), 1, True),
        ("https://b.example/x.js", Miss("timeout", failed=True), 100, False),
    ],
)
async def test_a_page_fails_if_a_missing_resource_has_likely_cost_it_content(run, url, miss, words, fails):
    page = await run(
        "",
        markup=f"<script src={url}></script><nav>{'Menu ' * 20 * bool(words)}</nav>{'word ' * words}",
        files={url: miss},
    )
    assert page.missed == {url: miss.why}
    assert (miss.why in (page.failure or "")) == fails


async def test_bad_pages_fail_alone(run):
    bad = {
        "for (;;);": "Its scripts were still running at render.timeout, 5 s.",
        "onmessage = () => postMessage(0); postMessage(0)": "Its scripts were still running at render.timeout, 5 s.",
        "for (;;) alert(1)": "Its scripts were still running at render.timeout, 5 s.",
        "for (let n = 0; n < 3000; n++) fetch('/' + n)": "It asked for more than 300 resources.",
    }
    *pages, good = await asyncio.gather(*(run(code, "render.timeout=5", wait=0.5) for code in bad), run("load()"))
    assert [page.failure for page in pages] == list(bad.values())
    assert len(pages[-1].asked) < 10 * MAX_ORDERS_AT_ONCE and good.text == "done"


async def test_a_page_that_eats_memory_fails_alone(run, monkeypatch):
    monkeypatch.setattr(browsers, "MAX_PAGE_MEGABYTES", 300)
    eat = "const kept = []; while (kept.length < 100) kept.push(new Uint8Array(2e7).fill(1)); for (;;);"
    bad, good = await asyncio.gather(run(eat), run("load()", wait=1))
    assert bad.failure.startswith("Its tab crashed 3 times.") and good.text == "done"


async def test_a_browser_that_is_killed_or_spent_is_replaced(run, monkeypatch):
    page = run("load()", wait=1)
    rendering = asyncio.ensure_future(page)
    while not page.asked:
        await asyncio.sleep(0.01)
    running = chromium_processes()
    assert running
    for process in running:
        process.kill()
    assert ((await rendering).text, len(page.asked)) == ("done", 1)

    monkeypatch.setattr(browsers, "MAX_TABS_OF_A_BROWSER", 1)
    assert [(await run("load()")).text for _ in "ab"] == ["done", "done"]
    deadline = time.monotonic() + 60
    while chromium_processes():
        assert time.monotonic() < deadline
        await asyncio.sleep(0.05)
