"""`--preset index`, and the values of the settings in it."""

import os

import pytest

import crawlpipe
from crawlpipe.inputs.config.load import apply_changes, flatten, load_config
from crawlpipe.inputs.config.presets import with_preset
from crawlpipe.kafka.admin.topic_layout import TopicLayout
from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.errors import UsageError
from crawlpipe.model.settings import CrawlSettings
from tests.support.api import at
from tests.support.commands import Installation
from tests.support.memory import Answer, World
from tests.support.web import status

INDEX = {
    "scope.sitemaps": True,
    "scope.ignore_parameters": ["tracking"],
    "scope.skip_nofollow": True,
    "fetch.max_bytes": 15 * 2**20,
    "fetch.types": ["html", "pdf", "text"],
    "output.body": False,
    "output.main_text": "markdown",
    "output.documents": True,
}
NO_TEXT = {"output.main_text": "none", "output.documents": "false"}
NO_TEXT_FLAGS = [f"{key}={value}" for key, value in NO_TEXT.items()]


def under_preset(*flags, file=None, stored=None):
    return apply_changes(stored or CrawlSettings(), with_preset("index", load_config(file, flags).crawl))


def test_the_index_preset_sets_these_and_giving_it_again_changes_nothing():
    assert flatten(under_preset()) == INDEX
    assert under_preset(stored=under_preset()) == under_preset()


def test_a_file_and_flags_overrule_it_and_a_list_replaces_its_list(tmp_path):
    (file := tmp_path / "crawl.yaml").write_text("output: {body: true}\nfetch: {types: [html]}")
    settings = under_preset("scope.ignore_parameters=ref", "scope.max_depth=2", file=file)
    changed = {"fetch.types": ["html"], "scope.ignore_parameters": ["ref"], "scope.max_depth": 2}
    assert flatten(settings) == {key: value for key, value in (INDEX | changed).items() if key != "output.body"}


def test_none_clears_a_list_of_the_preset():
    settings = under_preset("fetch.types=none", "scope.ignore_parameters=none", stored=under_preset())
    assert (settings.fetch.types, settings.scope.ignore_parameters) == (None, ())


@pytest.mark.parametrize("value", ["htm", "image", "*/*", "image/p*", "text/html; charset=utf-8", ".pdf", "html pdf"])
def test_what_is_no_media_type_is_refused(value):
    with pytest.raises(UsageError, match=r"fetch.types: expected html, pdf, text, or a media type such as image/png"):
        load_config(None, [f"fetch.types={value}"])


@pytest.mark.parametrize("value", ["ref=1", "?ref", "a&b", "*_id", "a b"])
def test_what_is_no_parameters_name_is_refused(value):
    with pytest.raises(UsageError, match=r"scope.ignore_parameters: expected tracking, or a parameter's name"):
        load_config(None, [f"scope.ignore_parameters={value}"])


async def test_the_largest_body_that_it_allows_fits_in_a_message():
    limit = TopicLayout({}, int(declared_topics()["fetched"].config["max.message.bytes"]), 0).limit
    url, size = "http://a.example/manual", under_preset().fetch.max_bytes
    web = {url: Answer(200, os.urandom(size), (("Content-Type", "application/pdf"),))}
    world = await World(web, f"fetch.max_bytes={size}", "output.body=false", limit=limit).seed(url).run()
    assert (world.final(url)["reason"], world.final(url)["truncated"]) == ("http_200", False)


def test_try_takes_it(web, tmp_path):
    site = web.site({"/": status(200, "Content-Type: image/png", body="x")})
    flags = (f"--set={flag}" for flag in ("politeness.delay=0", *NO_TEXT_FLAGS))
    assert "unwanted_type" in Installation(tmp_path).run("try", site.url(), "--preset", "index", *flags, code=3).stdout


@pytest.mark.parametrize("call", [crawlpipe.crawl, crawlpipe.submit])
def test_an_unknown_preset_is_refused_before_anything_starts(call):
    with pytest.raises(UsageError, match="preset: expected index, not 'search'"):
        call("http://a.example/", preset="search")


def test_set_and_submit_store_it(installation, web):
    wanted = {key: value for key, value in INDEX.items() if key not in NO_TEXT}
    assert installation.json("set", "by-set", "--preset", "index", *NO_TEXT_FLAGS)["settings"] == wanted
    crawlpipe.submit(web.site().url(), name="by-submit", preset="index", settings=NO_TEXT, **at(installation))

    async def stored(pipeline):
        await pipeline.refresh_tables()
        return flatten(pipeline.crawls.named("by-submit").settings)

    assert installation.using(stored) == wanted
