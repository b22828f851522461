"""`crawlpipe try`"""

import os
import sys
from contextlib import redirect_stdout

import click

from crawlpipe.agents.single_url import Step
from crawlpipe.cli import options
from crawlpipe.cli.css_matches import css_matches
from crawlpipe.cli.output import print_report
from crawlpipe.cli.try_text import match_lines, step_lines
from crawlpipe.cli.url_arguments import read_url_arguments, warn_of_unmatched_logins
from crawlpipe.inputs.config.load import apply_changes
from crawlpipe.inputs.selectors import check_selector
from crawlpipe.model.display_text import format_duration
from crawlpipe.model.errors import UsageError
from crawlpipe.model.groups import Group
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.runtime.logs import tell_user
from crawlpipe.runtime.shutdown import CHECK_FAILED, run_until_signal
from crawlpipe.runtime.try_url import try_url

MAX_SILENT_WAIT_SECONDS = 1.0

_SELECTOR = options.ParsedType("SELECTOR", check_selector)


@options.command(name="try", example="try https://a.example/ --css 'h2 a' --set processors=shop.py")
@click.argument("url")
@click.option("--css", "selector", type=_SELECTOR, help="Also show the elements that match.")
@options.set_option
@options.network_option
@options.json_option
def try_(common: options.Common, url: str, selector: str | None, as_json: bool) -> int:
    """Fetch one URL, run the processors on it, and print the result. It needs no broker, and stores nothing.

    It obeys robots.txt and follows redirects, but no links. Exits 3 if the page is not successful.
    """
    url, settings = _read_url(url), apply_changes(CrawlSettings(), common.changes)
    warn_of_unmatched_logins(common.target.settings, [url])
    worker = common.target.allowing_seed_hosts([url]).settings
    sys.dont_write_bytecode = True  # Or the processors' folder gets a __pycache__.
    with redirect_stdout(sys.stderr):  # For what processors print.
        steps = run_until_signal(try_url(url, settings, worker, _tell_of_wait))
    _print(steps, settings, selector, as_json)
    result = steps[-1].result
    return 0 if result["group"] == Group.SUCCESSFUL or result["reason"] == "sitemap_read" else CHECK_FAILED


def _read_url(argument: str) -> str:
    if os.path.isfile(argument):
        raise UsageError(f"{argument} is a file, and `try` takes a URL: write it with its scheme.")
    return read_url_arguments([argument])[0]


def _tell_of_wait(seconds: float) -> None:
    if seconds > MAX_SILENT_WAIT_SECONDS:
        tell_user(f"Waiting {format_duration(seconds)} for the host: its Crawl-delay, Retry-After or politeness.delay.")


def _print(steps: list[Step], settings: CrawlSettings, selector: str | None, as_json: bool) -> None:
    result, lines = dict(steps[-1].result), list(step_lines(steps))
    if selector:
        result["matches"] = matches = css_matches(steps[-1].markup(settings), selector)
        lines += match_lines(selector, matches)
    print_report(result, lines, as_json)
