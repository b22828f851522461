"""`crawlpipe forget`"""

import click

from crawlpipe.cli import options
from crawlpipe.cli.live_control import report, steer
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl
from crawlpipe.runtime.control.steer import existing_crawl, forgotten
from crawlpipe.runtime.exits import run_until_signal
from crawlpipe.runtime.services import services


@click.command()
@click.argument("name", type=options.NAME)
@options.json_option
@options.connected
def forget(given: options.Given, name: str, as_json: bool) -> None:
    """Drop a crawl's queue, seen URLs, settings and totals, so that its name starts anew.

    Its records stay on the topics until `prune` or retention deletes them.

    \b
    Example:
      crawlpipe forget news
    """

    async def change(pipeline: Pipeline) -> Crawl:
        return forgotten(await existing_crawl(pipeline, name))

    with services(given.target, "control") as found:
        _, confirmed = run_until_signal(steer(found, change))
    report({"crawl": name, "state": "forgotten"}, [f"The crawl {name} is forgotten."], confirmed, as_json)
