"""`crawlpipe demo`"""

import click

from crawlpipe.cli import options
from crawlpipe.cli.commands.crawl import Closing, run_job
from crawlpipe.cli.terminal import say
from crawlpipe.model.seeds import Seed
from crawlpipe.runtime.control.run_crawl import CrawlJob, allow_seed_hosts
from crawlpipe.runtime.control.submit import SeedSpool
from crawlpipe.runtime.local.demo.site import DemoSite

_BRISK = {"politeness": {"delay": 0.05}, "retry": {"backoff": 1}}


@click.command()
@options.connected
def demo(given: options.Given) -> int:
    """Crawl a small bundled site on loopback, which shows all six groups.

    \b
    Example:
      crawlpipe demo
    """
    with DemoSite(port=0) as site, SeedSpool([Seed(site.url, id="demo")]) as seeds:
        job = CrawlJob("demo", seeds, _BRISK | given.changes, fresh=True)
        code = run_job(allow_seed_hosts(given.target, [site.url]), job, Closing())
    say("Try `crawlpipe export demo --out pages.jsonl`, or `crawlpipe tail failure --from start`.")
    return code
