"""`crawlpipe cancel`"""

import click

from crawlpipe.cli import options
from crawlpipe.cli.live_control import change_state


@click.command()
@click.argument("name", type=options.NAME)
@options.json_option
@options.common_options
def cancel(common: options.CommonOptions, name: str, as_json: bool) -> None:
    """End a crawl: what is queued ends as `cancelled`, and its results stay.

    \b
    Example:
      crawlpipe cancel news
    """
    change_state(common.target, name, "cancelled", as_json)
