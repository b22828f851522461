"""`crawlpipe cancel`"""

from crawlpipe.cli.live_control import state_command

cancel = state_command("cancel", "cancelled", "End a crawl: what is queued ends as `cancelled`, and its results stay.")
