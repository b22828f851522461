"""`crawlpipe pause`"""

from crawlpipe.cli.live_control import state_command

pause = state_command("pause", "paused", "Stop a crawl's requests on all workers, and keep its queue.")
