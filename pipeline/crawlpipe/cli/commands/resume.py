"""`crawlpipe resume`"""

from crawlpipe.cli.live_control import state_command

resume = state_command("resume", "running", "Let a paused or cancelled crawl run again.")
