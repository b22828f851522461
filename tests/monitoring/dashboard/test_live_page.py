"""The page in use, while failures keep coming. The tests share one crawl."""

import itertools
import json
import re
import signal
from types import SimpleNamespace

import pytest

from tests.support.browser import needs_chromium, open_tab
from tests.support.commands import with_topics
from tests.support.operating import page_port
from tests.support.proxy import behind_nginx, needs_nginx
from tests.support.web import Web, page, status

pytestmark = needs_chromium

FOLDER = "/a-long-name-for-a-folder-that-has-no-place-to-break" + "_x" * 20
DONE = "document.querySelector('#figures dd').textContent"
FAILURES = "[...document.querySelectorAll('#failures button')].map((each) => each.textContent).join()"


@pytest.fixture(scope="module")
def live(broker, tmp_path_factory):
    installation = with_topics(folder := tmp_path_factory.mktemp("live"), broker, "live.")
    with (
        Web() as web,
        (folder / "log").open("w") as log,
        installation.started("worker"),
        installation.started("dashboard", "--http", 0, stderr=log) as dashboard,
    ):
        numbers = itertools.count()
        site = web.site({"/": page("/secret", "/busy", "/list", title="Home"), "/secret": status(403)})
        site.routes["/busy"] = status(500)

        def listing(visit):
            links = [f"{FOLDER}/{next(numbers)}" for _ in range(3)]
            return page(*links, f"/list?{next(numbers)}", title="A list") if "list" in visit.path else status(404)

        site.fallback = listing
        settings = "--set", "politeness.delay=0.2", "--set", "retry.backoff=3000", "--depth", 100_000
        installation.run("seed", site.url(), "--name", "news", *settings)
        port = page_port(folder / "log")
        url = f"http://127.0.0.1:{port}/"
        yield SimpleNamespace(installation=installation, site=site, port=port, url=url, dashboard=dashboard)


@pytest.fixture
async def tab(live, tmp_path):
    async with open_tab(live.url, tmp_path / "profile") as tab:
        await tab.resize(1280, 900)
        await tab.until("document.querySelectorAll('#failures button').length === 8")
        yield tab
        assert not tab.errors


async def two_updates(tab):
    for _ in range(2):
        await tab.until(f"{DONE} !== {json.dumps(await tab.value(DONE))}")


async def test_updates_keep_the_focus_a_selection_and_the_row_under_the_pointer(tab, live):
    await the_keyboard_gets_through_the_failures(tab)
    await a_selection_stays(tab)
    await a_click_explains_the_url_that_was_pointed_at(tab, live)


async def the_keyboard_gets_through_the_failures(tab):
    while not await tab.value("document.activeElement.matches('#failures button')"):
        await tab.press("Tab")
    focused = await tab.value("document.activeElement.textContent")
    await two_updates(tab)
    assert await tab.value("document.activeElement.textContent") == focused
    for _ in range(7 * 2 + 1):  # Each row has its crawl and its URL.
        await tab.press("Tab")
    assert await tab.value("document.activeElement.id") == "url"
    await tab.until(f"!{FAILURES}.split(',').includes({json.dumps(focused)})")
    await tab.value("document.querySelector('#failures button').focus()")
    focused = await tab.value("document.activeElement.textContent")
    await tab.press("Enter")
    await tab.until_text("#explanation h3", focused)
    assert await tab.value("document.getElementById('name').value") == ""


async def a_selection_stays(tab):
    await tab.value("getSelection().selectAllChildren(document.querySelector('#failures li'))")
    selected = await tab.value("getSelection().toString()")
    await two_updates(tab)
    assert FOLDER in selected and await tab.value("getSelection().toString()") == selected
    await tab.value("getSelection().removeAllRanges()")


async def a_click_explains_the_url_that_was_pointed_at(tab, live):
    x, y = await tab.point_at("#failures li:nth-child(2) button")
    pointed = await tab.value(f"document.elementFromPoint({x}, {y}).textContent")
    other = live.site.url("/other").replace(live.site.address, "127.0.20.1")
    live.installation.run("host", other, "--hold")
    live.installation.run("seed", other, "--name", "news")  # The list above grows by a row.
    await tab.until("document.querySelectorAll('#hosts li').length === 2")
    await two_updates(tab)
    await tab.click(x, y)
    await tab.until_text("#explanation h3", pointed)


async def test_a_crawl_opens_at_an_address_that_survives_a_reload_and_a_phone_cuts_nothing(tab, live):
    await tab.resize(390, 800)
    await nothing_is_cut(tab)
    await tab.click(*await tab.point_at("#crawls a"))
    await tab.until_text("#crawl-failures", "http_403 1")
    await tab.click(*await tab.point_at(".choices [href$=http_403]"))
    await tab.until("document.querySelectorAll('#crawl-failures button').length === 1")
    await tab.value("window.isOld = true")
    await tab.call("Page.reload")
    await tab.until("!window.isOld")
    assert await tab.texts("#crawl-failures button") == [live.site.url("/secret")]
    assert await tab.texts("#retrying button") == [live.site.url("/busy")]
    for part, text in {"#settings": "politeness.delay0.2", "#pages": "A list", "#times": "Started"}.items():
        await tab.until_text(part, text)
    await tab.until_text("#reasons", "robots_needed tries")
    await tab.click(*await tab.point_at("#retrying button"))
    await tab.until_text("#explanation", "It waits for its next try")
    await nothing_is_cut(tab)


async def nothing_is_cut(tab):
    shown = "[...document.querySelectorAll('body *:not(input, svg *)')].filter((each) => each.checkVisibility())"
    is_cut = "each.getBoundingClientRect().right > 390 || (each.clientWidth && each.scrollWidth > each.clientWidth + 1)"
    assert await tab.value(f"{shown}.filter((each) => {is_cut}).map((each) => each.outerHTML.slice(0, 80))") == []
    assert await tab.value("document.querySelectorAll('body [title], body title').length") == 0


async def test_a_hung_server_is_shown_with_the_time_of_the_last_update_until_it_is_back(tab, live):
    live.dashboard.send_signal(signal.SIGSTOP)
    try:
        await tab.until_text("#health", "offline")
        assert re.fullmatch(
            r"The server does not answer. The last update was at [\d:]{8}.", *await tab.texts("#faults")
        )
    finally:
        live.dashboard.send_signal(signal.SIGCONT)
    await tab.until("document.getElementById('health').textContent === 'live' && !document.querySelector('.stale')")


@needs_nginx
async def test_it_works_behind_nginx_under_a_path(tab, live, tmp_path):
    with behind_nginx(tmp_path / "nginx", live.port, "/tools/crawl/") as url:
        await tab.call("Page.navigate", url=f"{url.removesuffix('/')}#crawl=news")
        await tab.until_text("#crawl-failures", "http_403 1")
        await tab.click(*await tab.point_at(".title > a"))
        await tab.click(*await tab.point_at("#failures button"))
        await tab.until_text("#explanation", "It ended in failure as http_404")
        for path, error in {"a" * 9000: "it has 9,0", "%" * 4000: "too long for the proxy"}.items():
            await tab.value(f"document.getElementById('url').value = {json.dumps(live.site.url('/') + path)}")
            await tab.value("document.querySelector('form button').click()")
            await tab.until_text("#explanation", error)
        through = {each for each in tab.requested if not each.startswith(live.url)}
        assert len(through) > 10 and all(each.startswith(url.removesuffix("/")) for each in through)
        (crawl,) = live.installation.json("status")["crawls"]
        await tab.until_text("#hosts", crawl["hosts"][0]["why"])
