import re
from pathlib import Path
from pkgutil import resolve_name

from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.settings import Settings
from crawlpipe.model.worker_settings import Network

# Where each row of the table gets its number, in order.
SOURCES = """
    model.seeds:MAX_SEED_BYTES model.seeds:MAX_META_DEPTH inputs.seed_files:MAX_ROW_BYTES inputs.text:MAX_LINE_CHARS
    inputs.rows:MAX_ROW_LINES inputs.headers:MAX_TITLE_ROWS inputs.assignments:MAX_CONFIG_CHARS
    inputs.documents:MAX_CONFIG_DEPTH inputs.documents:MAX_CONFIG_VALUES model.traps:MAX_URL_LENGTH
    model.urls:MAX_WRITTEN_HOST_LENGTH model.traps:MAX_SEGMENTS model.traps:MAX_WORD_REPEATS
    model.traps:MAX_NUMBER_REPEATS model.traps:MAX_PARAMETER_REPEATS web.links:MAX_LINKS web.html:MAX_TEXT_LENGTH
    classify.leads:MAX_NESTING fetch.visitor:MAX_HEADER_CHARACTERS
    fetch.connection:MAX_HEAD_BYTES fetch.connection:MAX_HEADERS max_bytes
    fetch.client:MAX_REDIRECT_BODY_BYTES web.codings:MAX_CODINGS web.charsets:MAX_META_BYTES web.robots:MAX_ROBOTS_BYTES
    fetch.checks:MAX_SITEMAP_CHARACTERS web.sitemaps:MAX_SITEMAP_BYTES web.sitemaps:MAX_SITEMAP_URLS max_hops
    redirect.series:MAX_SERIES_CHARACTERS fetch.visitor:MAX_INTERNAL_BYTES
    web.cookies:MAX_COOKIES web.cookies:MAX_JAR_BYTES web.cookies:MAX_COOKIE_BYTES
    judgement.settlements:MAX_VALIDATOR_LENGTH judgement.decisions:MAX_DEFERRALS frontier.dispositions:MAX_LABELS
    frontier.politeness:MAX_SILENCES
    processors.chains:MAX_PROCESSOR_SECONDS web.tree:MAX_TREE_STEPS message max_requests frontier.frontier:MAX_UNJUDGED
"""
DEFAULTS = {
    "max_bytes": Settings().fetch.max_bytes,
    "max_hops": Settings().redirect.max_hops,
    "max_requests": Network().max_requests,
    "message": declared_topics()["successful"].config["max.message.bytes"],
}


def test_the_table_of_limits_gives_the_codes_numbers():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    stated = [int(number.replace(",", "")) for number in re.findall(r"(?m)^\|[^|]+\| ([\d,]+)", page)]
    assert stated == [DEFAULTS.get(name) or resolve_name(f"crawlpipe.{name}") for name in SOURCES.split()]
