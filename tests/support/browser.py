"""Headless Chromium, driven over its DevTools protocol."""

import asyncio
import itertools
import json
import os
import shutil
import subprocess
import time
from contextlib import asynccontextmanager, closing

import aiohttp
import pytest

from crawlpipe.runtime.local.child_processes import ChildProcess
from tests.support.processes import eventually

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--remote-debugging-port=0",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]

needs_chromium = pytest.mark.skipif(CHROMIUM is None, reason="Chromium is not on PATH.")


class Tab:
    def __init__(self, socket):
        self._socket, self._ids = socket, itertools.count(1)
        self.events = []

    async def call(self, method, **params):
        id = next(self._ids)
        await self._socket.send_json({"id": id, "method": method, "params": params})
        while (message := await self._socket.receive_json()).get("id") != id:
            self.events.append(message)
        return message["result"]

    async def value(self, expression):
        answer = await self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    async def until(self, expression, seconds=60):
        deadline = time.monotonic() + seconds
        while not await self.value(f"Boolean({expression})"):
            assert time.monotonic() < deadline, (expression, self.errors, await self.value("document.body.innerText"))
            await asyncio.sleep(0.05)

    async def texts(self, selector):
        """The text of each match, once there is one."""
        await self.until(f"document.querySelectorAll({selector!r}).length")
        return await self.value(f"[...document.querySelectorAll({selector!r})].map((each) => each.textContent)")

    async def until_text(self, selector, text):
        await self.until(f"document.querySelector({selector!r})?.textContent.includes({json.dumps(text)})")

    async def resize(self, width, height):
        await self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False
        )

    async def press(self, key):
        code, text = {"Tab": (9, ""), "Enter": (13, "\r")}[key]
        for type in ("keyDown", "keyUp"):
            await self.call("Input.dispatchKeyEvent", type=type, key=key, windowsVirtualKeyCode=code, text=text)

    async def point_at(self, selector):
        """Moves the pointer to the first match, once that is shown, and returns where it is."""
        element = f"document.querySelector({selector!r})"
        await self.until(f"{element}?.checkVisibility()")
        await self.value(f"{element}.scrollIntoView({{block: 'center'}})")
        x, y = await self.value(f"(({{x, y}}) => [x + 5, y + 5])({element}.getBoundingClientRect())")
        await self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        return x, y

    async def click(self, x, y):
        for type in ("mousePressed", "mouseReleased"):
            await self.call("Input.dispatchMouseEvent", type=type, x=x, y=y, button="left", clickCount=1)

    async def prefer(self, scheme):
        await self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    @property
    def errors(self):
        """Exceptions, and what the content security policy refused."""
        logged = [each["entry"] for each in self._of("Log.entryAdded") if each["entry"]["source"] == "security"]
        return [*self._of("Runtime.exceptionThrown"), *logged]

    @property
    def requested(self):
        return {each["request"]["url"] for each in self._of("Network.requestWillBeSent")}

    def _of(self, method):
        return [each["params"] for each in self.events if each.get("method") == method]


class _Chromium(ChildProcess):
    close = ChildProcess.kill


@asynccontextmanager
async def open_tab(url, profile):
    argv = [CHROMIUM, *FLAGS, f"--user-data-dir={profile}", "about:blank"]
    with closing(_Chromium(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)):
        notice = profile / "DevToolsActivePort"
        port = eventually(lambda: notice.exists() and notice.read_text().partition("\n")[0])
        async with aiohttp.ClientSession() as session:
            target = await (await session.put(f"http://127.0.0.1:{port}/json/new")).json()
            async with session.ws_connect(target["webSocketDebuggerUrl"], max_msg_size=0) as socket:
                tab = Tab(socket)
                for domain in ("Runtime", "Log", "Network"):
                    await tab.call(f"{domain}.enable")
                await tab.call("Page.navigate", url=url)
                yield tab
