"""`crawlpipe pause`"""

import click

from crawlpipe.cli import options
from crawlpipe.cli.live_control import change_state


@click.command()
@click.argument("name", type=options.NAME)
@options.json_option
@options.common_options
def pause(common: options.CommonOptions, name: str, as_json: bool) -> None:
    """Stop a crawl's requests on all workers, and keep its queue.

    \b
    Example:
      crawlpipe pause news
    """
    change_state(common.target, name, "paused", as_json)
