from crawlpipe.cli.commands.list import table_lines
from crawlpipe.model.crawls import Crawl
from crawlpipe.monitoring.crawl_list import CrawlBrief


def test_a_crawl_that_has_only_settings_is_not_shown_as_running():
    crawls = [("busy", "running", 3), ("held", "paused", 0), ("idle", "running", 0)]
    briefs = [CrawlBrief(Crawl(name), state, 0, queued, 0, 0.0, 0.0, 0.0, 0.0) for name, state, queued in crawls]
    _, *lines = table_lines(briefs)
    assert [line.split("  ")[1] for line in lines] == ["running", "paused", "no pages yet"]
