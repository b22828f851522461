import json
from types import SimpleNamespace

import pytest

from tests.support.browser import needs_chromium, open_tab
from tests.support.operating import ACTIVE, HOSTILE, QUOTING_PROCESSOR, page_port, request
from tests.support.processes import eventually
from tests.support.web import page, redirect, status


@pytest.fixture
def watched(installation, web):
    """A worker with a status page, which has crawled a redirect series and hostile text, and has a host on hold."""
    quoted = status(200, "Content-Type: text/plain; charset=utf-8", body=HOSTILE)
    site = web.site({"/1": redirect(302, "/2"), "/2": redirect(301, "/3"), "/3": page("quoted"), "/quoted": quoted})
    held, folder = web.site(), installation.folder
    (folder / "quoting.py").write_text(QUOTING_PROCESSOR)
    arguments = ("worker", "--http", 0, "--set", "processors=quoting.py")
    with (folder / "log").open("w") as stderr, installation.started(*arguments, stderr=stderr) as worker:
        port = page_port(folder / "log")
        eventually(lambda: request(port, "/healthz").status == 200)
        installation.run("host", held.address, "--hold")
        installation.run("seed", held.url(), "--name", "waiting")
        (folder / "seeds.jsonl").write_text(json.dumps({"url": f"no {HOSTILE}"}) + "\n")
        installation.crawl("news", site.url("/1"), "--seeds", "seeds.jsonl")
        yield SimpleNamespace(site=site, held=held, worker=worker, log=folder / "log", port=port)


async def ask_to_explain(tab, url):
    await tab.value(f"document.getElementById('url').value = {json.dumps(url)}")
    await tab.value("document.querySelector('form button').click()")


@needs_chromium
async def test_the_page_shows_the_pipeline_and_keeps_crawled_text_as_text(watched, installation, tmp_path):
    origin = f"http://127.0.0.1:{watched.port}/"
    async with open_tab(origin, tmp_path / "profile") as tab:
        await shows_the_pipeline(tab, watched)
        await draws_a_redirect_series(tab, watched.site)
        await keeps_text_as_text(tab, watched)
        await follows_the_colour_scheme(tab)
        await draws_the_further_stages_once_they_are_in_use(tab, installation)
        installation.run("forget", "news")
        await tab.until_text("#failures", "Nothing has failed.")
        assert not tab.errors and all(url.startswith(origin) for url in tab.requested)
        watched.worker.terminate()
        await tab.until("document.getElementById('health').textContent === 'offline'")


async def shows_the_pipeline(tab, watched):
    await tab.until("document.querySelector('.finished') && document.querySelector('#hosts li')")
    assert await tab.texts("#crawls a, #crawls .pill") == ["waiting", "running", "news", "finished"]
    assert (await tab.texts("#figures dd"))[:3] == ["5", "2 failed", "1"]
    assert await tab.texts(".agent .name") == ["admit", "fetch", "classify", "redirect"]
    for part in ("#hosts", "#restricted"):
        await tab.until_text(part, f"{watched.held.address} in waiting")
        await tab.until_text(part, "an operator's hold, until it is cleared")
    await tab.until("document.querySelector('.layer.successful').getBBox().height > 0")


async def draws_a_redirect_series(tab, site):
    await ask_to_explain(tab, site.url("/2"))
    assert await tab.texts(".series b") == ["302", "301", "200"]
    assert await tab.texts(".series .here code") == [site.url("/2")]
    await ask_to_explain(tab, "no <b>URL</b>")
    assert "'no <b>URL</b>' is not" in (await tab.texts("#explanation > .failure"))[0]


async def keeps_text_as_text(tab, watched):
    quoted, invalid = sorted(await tab.texts("#failures button"))
    assert quoted == watched.site.url("/quoted") and invalid.startswith('no <img src=x onerror="window.hit=1"> \\u001b')
    await tab.value("document.querySelector('#failures button[data-url$=quoted]').click()")
    await tab.texts("#explanation .rows")
    assert "<img src=x" in await tab.value("document.getElementById('explanation').textContent")
    assert await tab.value("document.querySelectorAll('main img').length === 0 && !window.hit")
    assert not ACTIVE.search(await tab.value("document.body.textContent"))
    log = watched.log.read_text()
    assert "forged line" in log and "\nforged line" not in log and not ACTIVE.search(log)


async def follows_the_colour_scheme(tab):
    colours = set()
    for scheme in ("light", "dark"):
        await tab.prefer(scheme)
        colours.add(await tab.value("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2


async def draws_the_further_stages_once_they_are_in_use(tab, installation):
    await tab.resize(1280, 900)
    installation.run("set", "waiting", "output.documents=true", "render.mode=auto")
    await tab.until("document.querySelectorAll('.agent').length === 6")
    assert (await tab.texts(".topic .name"))[-3:] == ["renders", "document-updates", "documents"]
    box = "((flow) => flow.viewBox.baseVal.height - flow.getBBox().y - flow.getBBox().height)"
    assert await tab.value(f"{box}(document.getElementById('flow'))") >= 0


@needs_chromium
async def test_an_empty_page_and_one_with_no_worker_show_the_command_to_run(installation, web, tmp_path):
    flags = f"--broker {installation.broker} --prefix {installation.prefix}"
    with (tmp_path / "log").open("w") as stderr, installation.started("dashboard", "--http", 0, stderr=stderr):
        async with open_tab(f"http://127.0.0.1:{page_port(tmp_path / 'log')}/", tmp_path / "profile") as tab:
            assert await tab.texts("#hint code") == [f"crawlpipe crawl https://a.example/ {flags}"]
            installation.run("seed", web.site().url(), "--name", "news", "--depth", 1)
            await tab.until_text("#hint code", f"crawlpipe worker {flags}")
            await tab.until_text("#crawls", "Waiting for a worker, and none is running.")
            assert "Did you mean news?" in installation.run("set", "nwes", "politeness.delay=1").stderr


def test_dashboard_watches_workers_that_it_did_not_start(running, web, tmp_path):
    url = web.site().url("/gone")
    running.crawl("watched", url)
    with (tmp_path / "log").open("w") as stderr, running.started("dashboard", "--http", 0, stderr=stderr) as dashboard:
        port = page_port(tmp_path / "log")
        state = json.loads(request(port, "/state").text)
        assert eventually(lambda: request(port, "/healthz").text == "ok\n")
    assert dashboard.returncode == 0 and state["overview"]["workers"]
    assert (url, "http_404") in [(each["url"], each["reason"]) for each in state["failures"]]
