"""Each cause of slowness is named in `status`, in the progress line and on the page. The tests share one scene."""

import re
import signal
from types import SimpleNamespace

import pytest

from tests.support.browser import needs_chromium, open_tab
from tests.support.commands import with_topics
from tests.support.operating import page_port
from tests.support.processes import eventually
from tests.support.troubles import Troubles
from tests.support.web import Web

pytestmark = needs_chromium

CAUSES = {
    "slow": ("server", "the server to answer, on 1 connection"),
    "timeout": ("timeout", "the server, after a timeout"),
    "outage": ("outage", "the server, which has been down for"),
    "retry-after": ("retry_after", "the server's Retry-After, which ends in"),
    "operator": ("operator", "an operator's hold that ends in"),
    "login": ("login", "a login (last try: http_503)"),
    "shared": ("other_crawl", "another crawl, archive, whose delay of 2 s applies"),
}


@pytest.fixture(scope="module")
def scene(broker, tmp_path_factory):
    installation = with_topics(folder := tmp_path_factory.mktemp("troubles"), broker, "troubles.")
    with Web() as web, (folder / "log").open("w") as log:
        troubles = Troubles(web)
        with (
            installation.started("worker", "--stages", "admit,fetch,redirect", *troubles.worker_settings) as fetcher,
            installation.started("worker", "--stages", "classify") as classifier,
            installation.started("dashboard", "--http", 0, stderr=log),
            troubles.crawling(installation),
        ):
            url = f"http://127.0.0.1:{page_port(folder / 'log')}/"
            workers = {"fetch": fetcher, "classify": classifier}
            yield SimpleNamespace(installation=installation, sites=troubles.sites, url=url, workers=workers)


def progress_of(scene, name):
    return (scene.installation.folder / f"{name}.log").read_text()


async def test_each_hosts_cause_is_named_everywhere_and_the_slow_server_ranks_first(scene, tmp_path):
    for name, (_, words) in CAUSES.items():
        eventually(lambda name=name, words=words: f"{scene.sites[name].address}: {words}" in progress_of(scene, name))
    eventually(lambda: re.search(r"; (3\.[6-9]|4[.\d]*) s a response", progress_of(scene, "slow")))
    crawls = {each["name"]: each for each in scene.installation.json("status")["crawls"]}
    assert {name: crawls[name]["hosts"][0]["cause"] for name in CAUSES} == {n: each[0] for n, each in CAUSES.items()}
    slow, quick = crawls["slow"]["hosts"]
    assert slow["open"] < quick["open"] and quick["why"] == "the crawl's delay of 0.5 s"
    assert crawls["slow"]["seconds_left"] == slow["seconds_left"] > 4 * slow["open"]
    text = scene.installation.run("status").stdout
    assert [words for _, words in CAUSES.values() if f"waiting for {words}" not in text] == []

    async with open_tab(scene.url, tmp_path / "profile") as tab:
        for name, (_, words) in CAUSES.items():
            await tab.until_text("#hosts", f"{scene.sites[name].address} in {name}")
            await tab.until_text("#hosts", f"Waiting for {words}")
        await tab.call("Page.navigate", url=f"{scene.url}#crawl=slow")
        assert await tab.texts("#crawl-hosts code") == [slow["host"], quick["host"]]
        assert "s a response" in (await tab.texts("#crawl-hosts li"))[0] and not tab.errors


@pytest.mark.parametrize("agent", ["classify", "fetch"])
async def test_an_agent_that_hangs_is_named_everywhere(scene, tmp_path, agent):
    words = f"the pipeline's {agent} agent", f"a worker that runs the stage `{agent}`", "which hangs"
    async with open_tab(f"{scene.url}#crawl=shared", tmp_path / "profile") as tab:
        await tab.until_text("#crawl-hosts", "another crawl")
        before = len(progress_of(scene, "shared"))
        scene.workers[agent].send_signal(signal.SIGSTOP)
        try:
            await tab.until_text("#crawl-hosts", words[0])
            eventually(lambda: any(each in progress_of(scene, "shared")[before:] for each in words))
            (crawl,) = scene.installation.json("status", "shared")["crawls"]
            (host,) = crawl["hosts"]
            assert (host["cause"], host["agent"], crawl["seconds_left"]) == ("pipeline", agent, None)
        finally:
            scene.workers[agent].send_signal(signal.SIGCONT)
