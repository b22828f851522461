import pytest

from crawlpipe.cli.crawl_start import describe_crawl
from crawlpipe.model.crawls import Crawl
from crawlpipe.model.seeds import Seed
from crawlpipe.model.settings import CrawlSettings, ScopeSettings

A = "http://a.example"


@pytest.mark.parametrize(
    ("mode", "seeds", "words"),
    [
        ("site", [Seed(f"{A}/docs/")], "site"),
        ("prefix", [Seed(f"{A}/docs")], "prefix /"),
        ("prefix", [Seed(f"{A}/docs/a?b/c"), Seed(f"{A}/docs/"), Seed("no url")], "prefix /docs/"),
        ("prefix", [Seed(f"{A}/{name}/") for name in "abcd"], "prefix /a/, /b/, /c/, ..."),
        ("site", [Seed(f"{A}/a/"), Seed(f"{A}/b/", scope="prefix")], "site or prefix /b/"),
    ],
)
def test_the_opening_line_names_the_folders_of_a_prefix_scope(mode, seeds, words):
    crawl = Crawl("c", settings=CrawlSettings(ScopeSettings(mode)))
    assert f", scope {words}, depth 20" in describe_crawl(crawl, seeds, len(seeds))
