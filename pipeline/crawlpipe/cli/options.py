"""The options that commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import click

from crawlpipe.history.log.positions import parse_position
from crawlpipe.inputs.config.load import load_config
from crawlpipe.inputs.config.presets import PRESETS, with_preset
from crawlpipe.inputs.flag_values import parse_broker, parse_group, parse_prefix
from crawlpipe.inputs.text_encodings import parse_encoding
from crawlpipe.model.seeds import check_crawl_name
from crawlpipe.model.urls import parse_host
from crawlpipe.monitoring.dashboard.addresses import parse_address
from crawlpipe.runtime.logs import LOG_FORMATS, tell_user, use_log_format
from crawlpipe.runtime.target import DEFAULT_DATA, DEFAULT_PREFIX, ClusterTarget

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class ParsedType(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A parameter type that a function parses. The function's ValueError becomes a usage error."""

    def __init__(self, name: str, read: Callable[[str], object]) -> None:
        self.name, self._read = name, read

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._read(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


def _read_host(text: str) -> str:
    if not (name := parse_host(text)):
        raise ValueError(f"{text!r} is no hostname, IP address or http URL")
    return name


ADDRESS = ParsedType("ADDRESS", parse_address)
BROKER = ParsedType("HOST:PORT", parse_broker)
DEPTH = click.IntRange(0, 1_000_000)
ENCODING = ParsedType("NAME", parse_encoding)
GROUP = ParsedType("GROUP", parse_group)
HOST = ParsedType("HOST", _read_host)
NAME = ParsedType("NAME", check_crawl_name)
PORT = click.IntRange(1, 65_535)
POSITION = ParsedType("WHERE", parse_position)
PREFIX = ParsedType("TEXT", parse_prefix)


def env_option(flag: str, *names: str, **details: Any) -> Decorator:
    """Returns an option that can also be set in the environment: `--log-format` as CRAWLPIPE_LOG_FORMAT."""
    variable = "CRAWLPIPE_" + flag.removeprefix("--").upper().replace("-", "_")
    return click.option(flag, *names, envvar=variable, show_envvar=True, **details)


def option_group(*options: Decorator) -> Decorator:
    return lambda command: functools.reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


_COMMON_OPTIONS = (
    env_option("--broker", type=BROKER, help="An existing Kafka cluster."),
    env_option("--data", type=Path, default=DEFAULT_DATA, metavar="DIR", help="The local broker's folder."),
    env_option("--prefix", type=PREFIX, default=DEFAULT_PREFIX, help="Prefix of topic names."),
    env_option("--config", type=Path, metavar="FILE", help="Settings, as YAML."),
)
_COMMANDS_WITH_PRESET = ("crawl", "seed", "set", "try")
_preset_option = click.option(
    "--preset", type=click.Choice(list(PRESETS)), help="Settings for a search index. Any that you give overrule it."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
set_option = click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting. Repeatable.")
workers_option = env_option("--workers", type=click.IntRange(0, 256), metavar="N", help="Worker processes to start.")
port_option = env_option(
    "--port", type=PORT, metavar="P", help="The local broker's port. Default: 19092, or any if that is busy."
)
network_option = env_option(
    "--allow-network", multiple=True, metavar="CIDR", help="Open a non-public range. Repeatable."
)
monitoring_options = option_group(  # For long-running commands.
    env_option(
        "--http", type=ADDRESS, help="Serve the status page, /metrics and /healthz at PORT (on loopback) or HOST:PORT."
    ),
    env_option(
        "--log-format",
        type=click.Choice(list(LOG_FORMATS)),
        default="plain",
        is_eager=True,
        expose_value=False,
        callback=lambda _context, _parameter, name: use_log_format(name),
        help="How standard error is written. Default: plain.",
    ),
)
partial_option = click.option("--partial", is_flag=True, help="Go on even if needed records have expired.")
filter_options = option_group(
    click.option("--group", "groups", type=GROUP, multiple=True, help="Only this group. Repeatable."),
    click.option(
        "--reason", "reasons", multiple=True, metavar="REASON", help="Such as http_404 or http_4xx. Repeatable."
    ),
    click.option("--host", "hosts", type=HOST, multiple=True, help="Only this host, or this URL's. Repeatable."),
)
seed_options = option_group(
    click.argument("urls", nargs=-1, metavar="[URL]..."),
    click.option(
        "--seeds", "seeds_file", metavar="FILE", help="URLs, JSON seeds, a table or a workbook; - is standard input."
    ),
    click.option("--url-column", metavar="COLUMN", help="The table's URL column, by name or number."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet, if several hold URLs."),
    click.option("--encoding", type=ENCODING, help="The seeds file's encoding, if the guess is wrong."),
    click.option("--name", type=NAME, help="The crawl's name. Default: derived from the seeds."),
    click.option("--depth", type=DEPTH, metavar="N", help="The most links to follow from a seed."),
    set_option,
)


class Common(NamedTuple):
    target: ClusterTarget
    changes: dict[str, Any]  # To a crawl's settings.


def command(example: str, name: str = "", about: str = "") -> Callable[[Callable[..., Any]], click.Command]:
    """Makes a function a command. It gets every command's options as `common`, with any that change settings."""

    def decorate(function: Callable[..., Any]) -> click.Command:
        run = functools.wraps(function)(lambda **values: function(_take_common(values), **values))
        made = click.command(name or None, help=help_text(about or function.__doc__ or "", example))(run)
        if made.name in _COMMANDS_WITH_PRESET:
            _preset_option(made)
        for option in _COMMON_OPTIONS:  # Added last, so that the help lists them last.
            option(made)
        return made

    return decorate


def help_text(description: str, example: str) -> str:
    return f"{inspect.cleandoc(description)}\n\n\b\nExample:\n  crawlpipe {example}"


def _take_common(values: dict[str, Any]) -> Common:
    """Removes the common options from the parsed values, and loads the settings that they name."""
    depth = values.pop("depth", None)
    flags = [*values.pop("assignments", ()), *([] if depth is None else [f"scope.max_depth={depth}"])]
    loaded = load_config(values.pop("config"), flags)
    ranges = [block for flag in values.pop("allow_network", ()) for block in flag.split(",")]
    broker, data, prefix, http = (values.pop(name, None) for name in ("broker", "data", "prefix", "http"))
    target = ClusterTarget(broker, data.expanduser(), prefix, loaded.worker, http, loaded.given_keys)
    return Common(target.allowing(ranges), with_preset(values.pop("preset", None), loaded.crawl))


def warn_of_crawl_settings(common: Common) -> None:
    """Warns that a command which only runs workers does not apply a crawl's settings."""
    if sections := ", ".join(common.changes):
        tell_user(f"Settings under {sections} belong to a crawl: `crawl`, `seed` and `set` apply them.")
