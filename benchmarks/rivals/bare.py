"""The floor: aiohttp, uvloop and lexbor in one loop, with no durability: `bare.py manuals|real|markdown SEED...`"""

import asyncio
import sys
from functools import lru_cache
from urllib.robotparser import RobotFileParser

import aiohttp
import orjson
import uvloop
from ada_url import join_url
from selectolax.lexbor import LexborHTMLParser
from yarl import URL
from zlib_ng import zlib_ng

JOB, *SEEDS = sys.argv[1:]
CONNECTIONS = 8 if JOB == "manuals" else 1

if JOB == "markdown":
    from crawlpipe.parsing.text.extract import Source, extract


@lru_cache(maxsize=65_536)
def resolve(folder, href):
    try:
        return join_url(folder, href)
    except ValueError:
        return ""


def find_links(url, text):
    folder = url[: url.rfind("/") + 1]
    hrefs = {(node.attrs["href"] or "").partition("#")[0] for node in LexborHTMLParser(text).css("a[href]")}
    return [link for href in hrefs if href and (link := resolve(folder, href)).startswith("http")]


async def crawl_host(session, seed, out):
    robots = RobotFileParser()
    async with session.get(seed + "robots.txt") as response:
        robots.parse((await response.text()).splitlines())
    seen, queue = {seed}, asyncio.Queue()
    queue.put_nowait(seed)

    async def work():
        while True:
            url = await queue.get()
            async with session.get(URL(url, encoded=True)) as response:
                text = (await response.read()).decode(errors="replace")
            page = {"url": url, "status": response.status, "body": text}
            links = find_links(url, text) if response.status == 200 and response.content_type == "text/html" else []
            if JOB != "manuals":
                page["links"] = links
            if JOB == "markdown":
                found = extract(Source("html", text, url, True))
                page |= {"main_text": found.text, "metadata": found.metadata}
            out.write(orjson.dumps(page, option=orjson.OPT_APPEND_NEWLINE))
            for link in links if JOB == "manuals" or url == seed else ():
                if link not in seen and link.startswith(seed) and robots.can_fetch("*", link):
                    seen.add(link)
                    queue.put_nowait(link)
            queue.task_done()

    async with asyncio.TaskGroup() as group:
        workers = [group.create_task(work()) for _ in range(CONNECTIONS)]
        await queue.join()
        for worker in workers:
            worker.cancel()


async def main():
    connector, jar = aiohttp.TCPConnector(limit=0), aiohttp.DummyCookieJar()
    with open("pages.jsonl", "wb") as out:
        async with aiohttp.ClientSession(connector=connector, cookie_jar=jar) as session:
            await asyncio.gather(*(crawl_host(session, seed, out) for seed in SEEDS))
    print("done", flush=True)


aiohttp.set_zlib_backend(zlib_ng)
uvloop.run(main())
