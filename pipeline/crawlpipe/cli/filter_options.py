"""The options with which the commands over the log choose records."""

import click

from crawlpipe.cli import options
from crawlpipe.model.urls import host_named


def _read_host(text: str) -> str:
    if not (name := host_named(text)):
        raise ValueError(f"{text!r} is no hostname, IP address or http URL")
    return name


HOST = options.Parsed("HOST", _read_host)

partial_option = click.option("--partial", is_flag=True, help="Go on even if needed records have expired.")
filter_options = options.together(
    click.option("--group", "groups", type=options.GROUP, multiple=True, help="Only this group. Repeatable."),
    click.option(
        "--reason", "reasons", multiple=True, metavar="REASON", help="Such as http_404 or http_4xx. Repeatable."
    ),
    click.option("--host", "hosts", type=HOST, multiple=True, help="Only this host, or this URL's. Repeatable."),
)
