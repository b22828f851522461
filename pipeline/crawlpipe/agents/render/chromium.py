"""Finds and starts a Chromium that can reach nothing."""

from __future__ import annotations

import asyncio
import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, NamedTuple

from crawlpipe.model.errors import UsageError

if TYPE_CHECKING:
    from playwright.async_api import Browser, CDPSession

MAX_HEAP_MEGABYTES = 512  # Of a page's scripts.
MAX_CLOSE_SECONDS = 3.0

# The headless shell comes first, since it takes a third of the CPU.
_NAMES = ("chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser", "google-chrome")
# A request that escapes interception must go through a proxy, and no name or address resolves, not even the proxy's.
SEAL = (
    "--proxy-server=http://sealed.invalid:9",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",  # The headless shell's spelling.
)
_OPTIONS = ("--block-new-web-contents", "--disable-gpu", f"--js-flags=--max-old-space-size={MAX_HEAP_MEGABYTES}")
_PASSED_ON = ("PATH", "HOME", "TMPDIR", "LANG", "LD_LIBRARY_PATH", "FONTCONFIG_PATH")  # Others may hold secrets.
_INSTALL = "run `apt install chromium-headless-shell` or `playwright install chromium --only-shell`"


class NoBrowser(UsageError):
    """Playwright or Chromium is missing, or Chromium cannot start."""


class Chromium(NamedTuple):
    browser: Browser
    session: CDPSession

    async def process_ids(self, kind: str) -> list[int]:
        found = (await self.session.send("SystemInfo.getProcessInfo"))["processInfo"]
        return [each["id"] for each in found if each["type"] == kind]


def find_browser() -> str | None:
    """Returns the path of a Chromium on `PATH`."""
    return next(filter(None, map(shutil.which, _NAMES)), None)


async def require_browser(path: str | None) -> None:
    """Raises NoBrowser, saying what to do, unless the browser starts."""
    async with running_chromium(path):
        pass


@asynccontextmanager
async def running_chromium(path: str | None) -> AsyncIterator[Chromium]:
    """Raises NoBrowser. Playwright's driver and the browser are on pipes, so both end when this process does."""
    path = path or find_browser()
    if not (find_spec("playwright") and find_spec("psutil")):
        also = "" if path else f", and then {_INSTALL}"
        raise NoBrowser(f"render.mode needs Playwright: install crawlpipe[render]{also}.")
    import psutil
    from playwright.async_api import Error, async_playwright

    async with async_playwright() as playwright:
        try:
            browser = await playwright.chromium.launch(
                executable_path=path,
                args=[*SEAL, *_OPTIONS],
                ignore_default_args=["--disable-popup-blocking"],
                chromium_sandbox=os.geteuid() != 0,  # Chromium has none for root.
                env={name: os.environ[name] for name in _PASSED_ON if name in os.environ},
                handle_sigint=False,
            )
            chromium = Chromium(browser, await browser.new_browser_cdp_session())
            process = psutil.Process(*await chromium.process_ids("browser"))
        except (Error, psutil.Error) as error:
            raise NoBrowser(_why_not_started(str(error), path)) from None
        try:
            yield chromium
        finally:
            with suppress(Exception):
                await asyncio.wait_for(browser.close(), MAX_CLOSE_SECONDS)
            with suppress(psutil.Error):
                process.kill()


def _why_not_started(error: str, path: str | None) -> str:
    if "executable doesn't exist" in error.lower():
        return f"render.mode needs Chromium: {_INSTALL}, or set render.browser."
    if "sandboxing failed" in error or "No usable sandbox" in error:
        return "Chromium cannot start its sandbox: allow user namespaces here, or install chromium-sandbox."
    return f"{path or 'Chromium'} does not start, so check render.browser: {error.partition(chr(10))[0]:.200}"
