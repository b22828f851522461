"""Scrapy, tuned: `spider.py manuals|real SEED...`"""

import sys

import scrapy
from scrapy.crawler import CrawlerProcess

JOB, *SEEDS = sys.argv[1:]
CONNECTIONS = 8 if JOB == "manuals" else 1
UNUSED = ("COOKIES", "RETRY", "REFERER", "METAREFRESH", "HTTPPROXY", "MEMUSAGE", "TELNETCONSOLE", "LOG")
SETTINGS = {
    "ROBOTSTXT_OBEY": True,
    "CONCURRENT_REQUESTS": CONNECTIONS * len(SEEDS),
    "CONCURRENT_REQUESTS_PER_DOMAIN": CONNECTIONS,
    "DOWNLOAD_DELAY": 0,
    "HTTPERROR_ALLOW_ALL": True,
    "FEEDS": {"pages.jsonl": {"format": "jsonlines", "overwrite": True, "encoding": "utf-8"}},
    "LOG_LEVEL": "ERROR",
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
    "DOWNLOADER_STATS": False,
    "STATS_CLASS": "scrapy.statscollectors.DummyStatsCollector",
    "URLLENGTH_LIMIT": 0,
    "COMPRESSION_ENABLED": JOB == "real",
    **{f"{part}_ENABLED": False for part in UNUSED},
}


class Tuned(scrapy.Spider):
    """Links come from lxml's XPath, and are resolved once a folder and filtered before a request is built."""

    name = "tuned"

    def __init__(self):
        super().__init__()
        self.seeds, self.seen, self.met = set(SEEDS), set(SEEDS), set()

    async def start(self):
        for seed in SEEDS:
            yield scrapy.Request(seed)

    def parse(self, response):
        page = {"url": response.url, "status": response.status, "body": response.body.decode(errors="replace")}
        hrefs = set()
        if response.status == 200 and isinstance(response, scrapy.http.HtmlResponse):
            hrefs = {href.partition("#")[0] for href in response.selector.root.xpath("//a/@href", smart_strings=False)}
        if JOB == "real":
            page["links"] = [link for href in hrefs if href and (link := resolve(response, href)).startswith("http")]
        yield page
        if JOB == "manuals" or response.url in self.seeds:
            yield from self.follow(response, hrefs)

    def follow(self, response, hrefs):
        folder, home = response.url.rpartition("/")[0], "/".join(response.url.split("/")[:3]) + "/"
        for href in hrefs:
            if href and (folder, href) not in self.met:
                self.met.add((folder, href))
                if (link := resolve(response, href)).startswith(home) and link not in self.seen:
                    self.seen.add(link)
                    yield scrapy.Request(link, dont_filter=True)


def resolve(response, href):
    try:
        return response.urljoin(href)
    except ValueError:
        return ""


process = CrawlerProcess(SETTINGS)
process.crawl(Tuned)
process.start()
print("done", flush=True)
