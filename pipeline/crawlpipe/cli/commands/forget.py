"""`crawlpipe forget`"""

from crawlpipe.cli.live_control import state_command

_HELP = """Drop a crawl's queue, seen URLs, settings and totals, so that its name starts anew.

Its records stay on the topics until `prune` or retention deletes them."""

forget = state_command("forget", "forgotten", _HELP)
