"""The browser reaches nothing, whether or not its requests are intercepted."""

import asyncio
import json
import select
import shutil
import socket

import pytest

from crawlpipe.agents.render import chromium
from tests.support.commands import Installation
from tests.support.js_apps import needs_browser, script
from tests.support.web import Reply, html, redirect, text

pytestmark = needs_browser

BARRED = "127.99.0.1"  # Outside the range that the tests allow.
WORKER = "fetch('http://TARGET/in-worker').catch(() => {}); new WebSocket('ws://TARGET/in-worker'); postMessage(0)"
WAYS = """<!doctype html>
<link rel=preconnect href=http://TARGET><link rel=prefetch href=http://TARGET/prefetch>
<script type=speculationrules>{"prefetch": [{"urls": ["http://TARGET/speculation"]}]}</script>
<p>TEXT</p><iframe src=http://TARGET/frame></iframe><img src=http://TARGET/image>
<iframe sandbox=allow-scripts srcdoc="<script>fetch('http://TARGET/in-frame')</script>"></iframe>
<script>
fetch('http://TARGET/fetch'); navigator.sendBeacon('http://TARGET/beacon'); open('http://TARGET/popup');
new WebSocket('ws://TARGET/socket');
const urls = ['stun:TARGET', 'turn:TARGET', 'turn:TARGET?transport=tcp'];
const peer = new RTCPeerConnection({iceServers: [{urls, username: 'a', credential: 'b'}]});
peer.createDataChannel('a');
peer.setLocalDescription();
</script>""".replace("TEXT", "word " * 100)
WAYS_ON_A_SITE = """<script>
fetch('/slow'); fetch('/redirect'); new Worker('/worker.js'); new SharedWorker('/worker.js');
navigator.serviceWorker.register('/worker.js'); new WebTransport('https://TARGET/');
</script>"""
BROWSERS = [path for name in ("chromium-headless-shell", "chromium") if (path := shutil.which(name))]


@pytest.fixture
def listeners():
    """A TCP and a UDP socket on one barred port."""
    with socket.create_server((BARRED, 0)) as tcp, socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(tcp.getsockname())
        yield [tcp, udp]


def reached(listeners, seconds=0):
    return [each for each in listeners if select.select([each], [], [], seconds)[0]]


def aimed(code, listeners):
    return code.replace("TARGET", f"{BARRED}:{listeners[0].getsockname()[1]}")


@pytest.mark.parametrize("path", BROWSERS)
def test_no_script_gets_past_the_address_guard(web, listeners, tmp_path, path):
    site = web.site(
        {
            "/": html(aimed(WAYS + WAYS_ON_A_SITE, listeners)),
            "/redirect": redirect(302, aimed("http://TARGET/redirected", listeners)),
            "/worker.js": script(aimed(WORKER, listeners)),
            "/slow": Reply(text(""), wait=1),
        }
    )
    settings = ("render.mode=always", "politeness.delay=0", f"render.browser={path}")
    printed = Installation(tmp_path).run("try", site.url(), "--json", *(f"--set={each}" for each in settings)).stdout
    missed = {each["url"].rpartition("/")[2]: each["why"] for each in json.loads(printed)["rendered"]["missed"]}
    assert not reached(listeners)
    assert {missed[way] for way in ("fetch", "redirected", "in-worker")} <= {"blocked_address", "robots_unreachable"}
    assert "/favicon.ico" not in site.paths
    assert (missed["frame"], missed["socket"]) == ("frame", "websocket")
    assert all(
        "crawlpipe" in each.headers["user-agent"] and "sec-fetch-mode" not in each.headers for each in site.requests
    )


@pytest.mark.parametrize("path", BROWSERS)
@pytest.mark.parametrize("is_sealed", [True, False])
async def test_the_seal_holds_with_no_interception(listeners, monkeypatch, path, is_sealed):
    """Without the seal the same page does reach both listeners, so they would tell."""
    if not is_sealed:
        monkeypatch.setattr(chromium, "SEAL", (f"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE {BARRED}",))
    async with chromium.running_chromium(path) as (browser, _):
        page = await browser.new_page()
        await page.set_content(aimed(WAYS, listeners), wait_until="commit")
        await page.wait_for_function("peer.localDescription")
        found = await asyncio.to_thread(reached, listeners, 0.5 if is_sealed else 30)
    assert found == ([] if is_sealed else listeners)
