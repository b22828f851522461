"""Real apps from npm, rendered through a real broker."""

import asyncio
import contextlib
import json
from collections import Counter

import psutil
import pytest
from warcio.archiveiterator import ArchiveIterator

from crawlpipe.model.renders_topic import RenderJob, decode_renders, renders_message
from crawlpipe.topology import RENDER as RENDER_STAGE
from tests.support.commands import BRISK
from tests.support.js_apps import data, docsify, needs_apps, needs_browser, script, shop
from tests.support.processes import ended, eventually
from tests.support.web import Reply, Web, ca_file, gaps, html, page

pytestmark = needs_browser

DELAY = 0.05
RENDER = ("--set", "render.mode=auto")


def pages(installation, name):
    """The rendered text and the links of each successful page."""
    rows = installation.lines("export", name, "--group", "successful")
    return {row["url"]: (row["body"], row["links"]) for row in rows if row["rendered"]}


def app(web, count, wait=0):
    """A site of pages that each show their own data."""
    site = web.site(
        {
            "/": page(*map(str, range(count))),
            "/app.js": script("fetch(location + '.json').then((r) => r.json()).then((t) => document.title = t)"),
            **{f"/{n}.json": Reply(data(f"Page {n}"), wait=wait) for n in range(count)},
        }
    )
    site.routes |= {f"/{n}": html("<script src=app.js></script>") for n in range(count)}
    return site


def browser_of(worker):
    return [each for each in psutil.Process(worker.pid).children(recursive=True) if "python" not in each.name()]


@needs_apps
def test_apps_are_crawled_whole_and_politely_and_replay_with_their_servers_stopped(installation):
    with Web() as web:
        apps = [docsify(web.site, "hash"), docsify(web.secure_site, "history"), shop(web.secure_site)]
        settings = (f"politeness.delay={DELAY}", f"network.ca_file={ca_file(installation.folder)}")
        seeds = [each.site.url() for each in apps]
        installation.run("crawl", *seeds, "--name", "apps", *RENDER, *(f"--set={each}" for each in settings))
    crawled, sites = pages(installation, "apps"), [site for each in apps for site in each.sites]
    texts = {url: words for each in apps for url, words in each.texts.items()}
    assert set(crawled) - {apps[0].site.url("/#/")} == set(texts)
    assert [url for url, words in texts.items() if words not in crawled[url][0]] == []
    (status,) = installation.json("status", "apps")["crawls"]
    assert (status["totals"]["successful"], status["totals"]["failure"]) == ({"http_200": len(crawled)}, {})
    assert status["partly_rendered"] == len(apps[2].texts) - 1  # All but the catalog ask for the stock.
    hint = installation.run("status", "apps").stdout.split("`")[1].split()
    assert installation.run(*hint[1:]).stdout.count("/private/stock.json") == status["partly_rendered"]

    for site in sites:
        assert min(gaps(site.requests)) >= DELAY and not any("private" in path or "png" in path for path in site.paths)
        assert set(Counter(path for path in site.paths if "." in path).values()) == {1}
    audit = installation.json("audit", "apps")
    assert {each["host"]: each["requests"] for each in audit["hosts"]} == {s.address: len(s.requests) for s in sites}
    assert audit["breaches"] == 0

    installation.run("export", "apps", "--out", "apps.warc.gz")
    with (installation.folder / "apps.warc.gz").open("rb") as file:
        archived = [
            each.rec_headers["WARC-Target-URI"] for each in ArchiveIterator(file) if each.rec_type == "response"
        ]
    assert sorted(archived) == sorted(site.url(visit.path) for site in sites for visit in site.requests)

    explained, api = installation.run("explain", apps[2].site.url("/products/1")).stdout, apps[2].api
    assert f"loaded  {api.url('/products/1.json')}\n" in explained
    assert f"missed  {api.url('/private/stock.json')}  robots_disallowed\n" in explained

    installation.run("replay", "apps", "--topic", "fetched", "--as", "again")
    assert pages(installation, "again") == crawled


def test_killing_the_browser_and_then_the_worker_loses_no_page_and_leaves_no_browser(installation, web):
    site = app(web, 20, wait=0.2)
    installation.run("seed", site.url(), "--name", "app", *RENDER, *BRISK)
    loaded = lambda: sum(path.endswith(".json") for path in site.paths)  # noqa: E731
    with installation.started("worker") as worker:
        eventually(lambda: loaded() >= 2)
        for process in browser_of(worker):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        eventually(lambda: loaded() >= 10)
        second = browser_of(worker)
        worker.kill()
    assert second and eventually(lambda: all(ended(each.pid) for each in second))
    installation.run("crawl", "--name", "app", "--workers", 2, "--out", "pages.jsonl")
    rows = map(json.loads, (installation.folder / "pages.jsonl").read_text().splitlines())
    assert sorted(row["title"] for row in rows) == sorted(["A page", *(f"Page {n}" for n in range(20))])


def test_a_refresh_sees_new_data_behind_the_same_shell_and_cancel_ends_parked_pages(installation, web):
    site = app(web, 2)
    site.routes["/app.js"] = script("fetch(location + '.json').then((r) => r.json()).then((t) => document.write(t))")
    site.routes |= {f"/{n}": html("<script src=app.js></script>", 'ETag: "same"') for n in range(2)}
    with installation.started("worker"):
        installation.crawl("app", site.url(), *RENDER, "--set", "output.documents=true")
        site.routes["/1.json"] = data("Another text")
        installation.run("refresh", "app", "--out", "changes.jsonl")
        (change,) = map(json.loads, (installation.folder / "changes.jsonl").read_text().splitlines())
        assert (change["url"], change["main_text"], len(site.visits("/app.js"))) == (site.url("/1"), "Another text", 2)

        slow = app(web, 9, wait=1)
        installation.run("seed", slow.url(), "--name", "slow", *RENDER, *BRISK)
        eventually(lambda: slow.visits("/0.json"))
        installation.run("cancel", "slow")
        eventually(lambda: installation.json("status", "slow")["crawls"][0]["open"] == 0)
        assert len([path for path in slow.paths if path.endswith(".json")]) < 9


def test_a_navigation_ends_at_its_target_and_a_job_that_comes_again_blocks_nothing(installation, web):
    site = app(web, 1)
    site.routes["/"] = html("<script>location = '/0'</script>")
    installation.run("crawl", site.url(), "--name", "app", *RENDER, *BRISK)
    (row,) = installation.lines("export", "app", "--group", "successful")
    assert (row["title"], [hop["url"] for hop in row["chain"]]) == ("Page 0", [site.url()])

    told = [(each.key.decode(), decode_renders(each.value)) for each in installation.records("renders")]
    jobs = [renders_message(*each) for each in told if isinstance(each[1], RenderJob)]

    async def repeat_the_jobs(pipeline):
        await pipeline.require("render")
        await pipeline.producer.publish(jobs)
        await asyncio.wait_for(pipeline.offsets.wait_until_consumed(RENDER_STAGE), 60)

    with installation.started("worker"):
        installation.using(repeat_the_jobs)
    assert installation.lines("export", "app", "--group", "successful") == [row] and site.paths.count("/0.json") == 1


def test_credentials_go_only_to_the_pages_own_origin(installation, web):
    other = web.site({"/data": data("Other", "Access-Control-Allow-Origin: *")})
    code = f"fetch('/data'); fetch('{other.url('/data')}'); document.write('here')"
    site = web.site({"/": html(f"<script>{code}</script>", "Set-Cookie: a=1; HttpOnly"), "/data": data("Own")})
    secrets = [f"--set=credentials[{each.origin}].headers[X-Key]=secret" for each in (site, other)]
    installation.run("try", site.url(), *RENDER, *BRISK, *secrets)
    sent = [each.visits("/data")[0].headers for each in (site, other)]
    assert [(each.get("x-key"), each.get("cookie")) for each in sent] == [("secret", "a=1"), (None, None)]


def test_shells_name_the_setting_and_a_missing_browser_says_what_to_install(running, web, tmp_path):
    site = app(web, 2)
    assert "--set render.mode=auto" in running.run("crawl", site.url(), "--name", "shells", *BRISK).stdout
    bare = running.env | {"PATH": str(tmp_path), "PLAYWRIGHT_BROWSERS_PATH": str(tmp_path)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running, "env", bare)
        for command in (("try", site.url("/0")), ("crawl", site.url(), "--name", "no-browser", "--workers", 1)):
            (line,) = running.run(*command, *RENDER, *BRISK, code=2).stderr.splitlines()
            assert "apt install chromium-headless-shell" in line
