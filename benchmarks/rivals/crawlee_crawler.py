"""Crawlee for Python, tuned: `crawlee_crawler.py manuals|real SEED...`"""

import sys
from urllib.parse import urljoin

import orjson
import uvloop
from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient

JOB, *SEEDS = sys.argv[1:]
TASKS = len(SEEDS) * (8 if JOB == "manuals" else 1)  # It has no limit for each host.


def resolve(url, href):
    try:
        return urljoin(url, href)
    except ValueError:
        return ""


async def main(out):
    seeds, seen, met = set(SEEDS), set(SEEDS), set()

    async def handle(context):
        url, response = context.request.url, context.http_response
        page = {"url": url, "status": response.status_code, "body": (await response.read()).decode(errors="replace")}
        hrefs = set()
        if response.status_code == 200 and response.headers["content-type"].startswith("text/html"):
            hrefs = {href.partition("#")[0] for href in context.selector.root.xpath("//a/@href", smart_strings=False)}
        if JOB == "real":
            page["links"] = [link for href in hrefs if href and (link := resolve(url, href)).startswith("http")]
        out.write(orjson.dumps(page, option=orjson.OPT_APPEND_NEWLINE))
        if JOB == "manuals" or url in seeds:
            folder, home = url.rpartition("/")[0], "/".join(url.split("/")[:3]) + "/"
            links = {resolve(url, href) for href in hrefs if href and (folder, href) not in met}
            met.update((folder, href) for href in hrefs)
            if new := [link for link in links if link.startswith(home) and link not in seen]:
                seen.update(new)
                await context.add_requests(new)

    crawler = ParselCrawler(
        request_handler=handle,
        http_client=ImpitHttpClient(verify=False),
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(TASKS, TASKS, desired_concurrency=TASKS),
        respect_robots_txt_file=True,
        ignore_http_error_status_codes=[404],
        use_session_pool=False,
        retry_on_blocked=False,
        configure_logging=False,
    )
    await crawler.run(SEEDS)


with open("pages.jsonl", "wb") as pages:
    uvloop.run(main(pages))
print("done", flush=True)
