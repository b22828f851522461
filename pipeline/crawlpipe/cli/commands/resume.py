"""`crawlpipe resume`"""

import click

from crawlpipe.cli import options
from crawlpipe.cli.live_control import change_state


@click.command()
@click.argument("name", type=options.NAME)
@options.json_option
@options.common_options
def resume(common: options.CommonOptions, name: str, as_json: bool) -> None:
    """Let a paused or cancelled crawl run again.

    \b
    Example:
      crawlpipe resume news
    """
    change_state(common.target, name, "running", as_json)
