"""Renders URLs with Playwright alone. The browser fetches for itself, and loads no images or fonts.

python plain_playwright.py BROWSER TABS clean|shared URL...
"""

import asyncio
import json
import sys

from playwright.async_api import async_playwright

FLAGS = ["--disable-gpu", "--blink-settings=imagesEnabled=false", "--disable-remote-fonts"]
LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.70.*"


async def main(path: str, tabs: str, contexts: str, *urls: str) -> None:
    async def work() -> None:
        for url in remaining:
            context = shared or await browser.new_context()
            page = await context.new_page()
            await page.goto(url)
            await page.wait_for_selector(".markdown-section h1", state="attached")
            out.write(json.dumps({"url": url, "body": await page.content()}) + "\n")
            await (page if shared else context).close()

    remaining = iter(urls)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=[*FLAGS, LOOPBACK_ONLY])
        shared = await browser.new_context() if contexts == "shared" else None
        with open("pages.jsonl", "w") as out:
            await asyncio.gather(*(work() for _ in range(int(tabs))))
        print("done", flush=True)
        await asyncio.to_thread(sys.stdin.read)


asyncio.run(main(*sys.argv[1:]))
