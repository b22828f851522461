"""`crawlpipe forget`"""

import click

from crawlpipe.cli import options
from crawlpipe.cli.live_control import change_state


@click.command()
@click.argument("name", type=options.NAME)
@options.json_option
@options.common_options
def forget(common: options.CommonOptions, name: str, as_json: bool) -> None:
    """Drop a crawl's queue, seen URLs, settings and totals, so that its name starts anew.

    Its records stay on the topics until `prune` or retention deletes them.

    \b
    Example:
      crawlpipe forget news
    """
    change_state(common.target, name, "forgotten", as_json)
