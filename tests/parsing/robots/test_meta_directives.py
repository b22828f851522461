import pytest

from crawlpipe.parsing.robots.meta_directives import Directives, robots_directives

NEITHER, BOTH = Directives(), Directives(noindex=True, nofollow=True)
NOINDEX, NOFOLLOW = Directives(noindex=True), Directives(nofollow=True)


@pytest.mark.parametrize(
    ("metas", "expected"),
    [
        ([], NEITHER),
        ([("robots", "index, follow")], NEITHER),
        ([("robots", "noindex nofollow")], BOTH),
        ([("robots", "none")], BOTH),
        ([("robots", "all"), ("crawlpipe", "nofollow")], NOFOLLOW),
        ([("otherbot", "none")], NEITHER),
        ([("robots", "max-image-preview:none, noindex")], NOINDEX),
    ],
)
def test_meta_tags_for_all_robots_and_for_ours_add_up(metas, expected):
    assert robots_directives(metas, [], "CrawlPipe/1.0 (+http://a.example/)") == expected


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["NoIndex", "nofollow"], BOTH),
        (["CrawlPipe: nofollow"], NOFOLLOW),
        (["otherbot: noindex, nofollow"], NEITHER),
        (["otherbot: noindex", "nofollow"], NOFOLLOW),
        (["otherbot: noindex, crawlpipe: nofollow"], NOFOLLOW),
        (["unavailable_after: Friday, 25 Jun 2010 15:00:00 PST, nofollow"], NOFOLLOW),
        (["max-image-preview: none"], NEITHER),
        (["", ":", "nofollowing"], NEITHER),
    ],
)
def test_a_header_addresses_all_robots_until_it_names_one(values, expected):
    assert robots_directives([], values, "crawlpipe") == expected
