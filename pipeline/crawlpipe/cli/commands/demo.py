"""`crawlpipe demo`"""

from crawlpipe.cli import options
from crawlpipe.cli.commands.crawl import run_job
from crawlpipe.model.seeds import Seed
from crawlpipe.runtime.control.run_crawl import CrawlJob
from crawlpipe.runtime.control.submit import SeedSpool
from crawlpipe.runtime.local.demo import DemoSite
from crawlpipe.runtime.logs import tell_user

_FAST_SETTINGS = {"politeness": {"delay": 0.05}, "retry": {"backoff": 1}}


@options.command(example="demo")
def demo(common: options.Common) -> None:
    """Crawl a small bundled site on loopback, which shows all six groups."""
    with DemoSite() as site, SeedSpool([Seed(site.url, id="demo")]) as seeds:
        job = CrawlJob("demo", seeds, _FAST_SETTINGS | common.changes, fresh=True)
        run_job(common.target.allowing_seed_hosts([site.url]), job, plan=None, as_json=False)
    tell_user("Try `crawlpipe export demo --out pages.jsonl`, or `crawlpipe tail failure --from start`.")
