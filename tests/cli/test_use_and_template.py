"""What commands and the Python API make of `use` and of a seed's `template`."""

import json

import pytest

import crawlpipe
from crawlpipe.testing import try_processors
from tests.support.api import at, briskly
from tests.support.web import page


@crawlpipe.on_response
def prices(page): ...


def test_a_name_that_nothing_can_supply_is_an_error_before_anything_is_stored(installation, web):
    site, settings = web.site({"/": page()}), {"use": "pricse"}
    assert (
        "names pricse, but no processors" in installation.run("crawl", site.url(), "--set", "use=pricse", code=2).stderr
    )
    assert "names pricse" in installation.run("try", site.url(), "--set", "use=pricse", code=2).stderr
    with pytest.raises(crawlpipe.CrawlpipeError, match=r"names pricse, but the processors are .*:prices"):
        list(crawlpipe.crawl(site.url(), processors=prices, **briskly(installation, **settings)))
    with pytest.raises(crawlpipe.CrawlpipeError, match="names pricse"):
        try_processors(prices, settings=settings)
    assert (site.requests, installation.json("status")["crawls"]) == ([], [])


def test_commands_begin_a_crawl_from_its_seeds_template(running, web):
    site = web.site({"/": page("deeper")})
    seed = {"url": site.url(), "template": "shallow"}
    running.run("set", "shallow", "scope.max_depth=0", "politeness.delay=0")
    running.run("seed", "--wait", "--name", "from-shallow", "--seeds", "-", input=json.dumps(seed))
    running.run("crawl", "--fresh", "--name", "from-shallow", "--seeds", "-", input=json.dumps(seed))
    crawlpipe.submit(seed, name="submitted-shallow", **at(running))
    running.run("crawl", site.url(), "--name", "submitted-shallow")
    assert [path for path in site.paths if path != "/robots.txt"] == ["/"] * 3
    replay = "replay", "from-shallow", "--topic", "fetched", "--as", "unjudged", "--set", "use=pricse"
    assert "names pricse" in running.run(*replay, code=2).stderr
