import re
from pathlib import Path
from pkgutil import resolve_name

from crawlpipe.kafka.topic_catalog import declared_topics
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.worker_settings import NetworkSettings, WorkerSettings

# Where each row of the table gets its number, in order.
SOURCES = """
    model.seeds:MAX_SEED_BYTES model.user_json:MAX_JSON_DEPTH inputs.seeds.line_seeds:MAX_ROW_BYTES
    inputs.text_files:MAX_LINE_CHARS inputs.seeds.rows:MAX_ROW_LINES inputs.seeds.header_row:MAX_TITLE_ROWS
    inputs.config.yaml_nodes:MAX_CONFIG_CHARS inputs.config.yaml_nodes:MAX_CONFIG_DEPTH
    inputs.config.yaml_nodes:MAX_CONFIG_VALUES model.traps:MAX_URL_LENGTH model.urls:MAX_WRITTEN_HOST_LENGTH
    model.traps:MAX_SEGMENTS model.traps:MAX_WORD_REPEATS model.traps:MAX_NUMBER_REPEATS
    model.traps:MAX_PARAMETER_REPEATS model.user_json:MAX_JSON_BYTES processors.added_links:MAX_ADDED_BYTES
    parsing.link_resolver:MAX_LINKS parsing.html.references:MAX_TEXT_LENGTH parsing.html.tree:MAX_TREE_TAGS
    parsing.html.tree:MAX_TREE_DEPTH parsing.html.link_extractor:MAX_FRAME_NESTING
    agents.classify.link_filter:MAX_NESTING agents.fetch.turn_runner:MAX_HEADER_CHARACTERS
    agents.fetch.before_fetch:MAX_REFERER_LENGTH http_client.connection:MAX_HEAD_BYTES
    http_client.connection:MAX_HEADERS max_bytes http_client.client:MAX_REDIRECT_BODY_BYTES
    parsing.body.content_encoding:MAX_CODINGS parsing.body.charsets:MAX_META_BYTES
    parsing.robots.robots_txt:MAX_ROBOTS_BYTES agents.fetch.before_fetch:MAX_SITEMAP_CHARACTERS
    parsing.sitemaps.parser:MAX_SITEMAP_BYTES parsing.sitemaps.parser:MAX_SITEMAP_URLS max_hops
    agents.redirect.on_redirect:MAX_SERIES_CHARACTERS agents.fetch.turn_runner:MAX_INTERNAL_BYTES
    parsing.headers.cookies:MAX_COOKIES parsing.headers.cookies:MAX_JAR_BYTES parsing.headers.cookies:MAX_COOKIE_BYTES
    agents.fetch.login_steps:MAX_LOGIN_STEPS agents.fetch.login_steps:MAX_FORM_CHARACTERS
    agents.classify.refusals:MAX_FRUITLESS_LOGINS agents.disposition.build:MAX_VALIDATOR_LENGTH
    agents.disposition.decision:MAX_DEFERRALS frontier.group_actions:MAX_LABELS frontier.outages:MAX_UNANSWERED outage
    agents.disposition.retry_delay:MAX_CASUAL_HOLD_SECONDS timeout processors.chains:MAX_PROCESSOR_SECONDS
    agents.classify.weight:MAX_LIGHT_BYTES agents.classify.weight:MAX_LIGHT_BYTES_OF_SLOW_HOST
    agents.classify.parser_main:MAX_MEMORY_BYTES parsing.html.css_tree:MAX_TRIAL_SECONDS
    parsing.html.css_tree:MAX_TRIAL_MEMORY parsing.html.lxml_html:MAX_XPATH_DEPTH
    parsing.text.extracted:MAX_TEXT_BYTES parsing.text.pdf_metadata:MAX_FIELD_CHARACTERS
    parsing.text.metadata:MAX_VALUE_CHARACTERS parsing.text.metadata:MAX_OPENGRAPH_KEYS
    parsing.text.metadata:MAX_JSON_LD_BYTES parsing.text.html_blocks:MAX_SPAN agents.documents.state:MAX_ALIASES
    render_timeout agents.render.page_loads:MAX_RESOURCES agents.render.page_loads:MAX_MEGABYTES
    agents.render.browser:MAX_PAGE_MEGABYTES agents.render.chromium:MAX_HEAP_MEGABYTES
    agents.render.renderer:MAX_CRASHES agents.render.page_loads:MAX_REFUSALS_LISTED
    agents.render.page_loads:MAX_LISTED_URL_LENGTH
    history.export.row_output:MAX_RECORD_COLUMNS history.export.warc_bodies:MAX_DECODED_BYTES message
    max_bytes_in_flight max_requests frontier.frontier:MAX_AWAITING_VERDICT frontier.store:IDLE_HOST_SECONDS
"""
DEFAULTS = {
    "max_bytes": CrawlSettings().fetch.max_bytes,
    "max_hops": CrawlSettings().redirect.max_hops,
    "outage": CrawlSettings().retry.outage,
    "render_timeout": CrawlSettings().render.timeout,
    "timeout": WorkerSettings().classify.timeout,
    "max_bytes_in_flight": NetworkSettings().max_bytes_in_flight,
    "max_requests": NetworkSettings().max_requests,
    "message": declared_topics()["successful"].config["max.message.bytes"],
}


def test_the_table_of_limits_gives_the_codes_numbers():
    page = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
    stated = [int(number.replace(",", "")) for number in re.findall(r"(?m)^\|[^|]+\| ([\d,]+)", page)]
    assert stated == [DEFAULTS.get(name) or resolve_name(f"crawlpipe.{name}") for name in SOURCES.split()]
