"""The options that commands share."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from crawlpipe.cli.terminal import say
from crawlpipe.history.log.positions import read_position
from crawlpipe.http_client.address_guard import AddressGuard
from crawlpipe.inputs.config.load import load_config
from crawlpipe.inputs.flag_values import read_broker, read_group, read_prefix
from crawlpipe.inputs.pasted_urls import typed_url
from crawlpipe.inputs.seeds.seed_files import read_seeds
from crawlpipe.inputs.text_files import file_label
from crawlpipe.model.errors import UsageError
from crawlpipe.model.seeds import Seed, check_crawl_name
from crawlpipe.monitoring.dashboard.addresses import read_address
from crawlpipe.runtime.logs import FORMATS, use_log_format
from crawlpipe.runtime.services import DEFAULT_DATA, DEFAULT_PREFIX, Target

MAX_BAD_LINES_SHOWN = 50

Command = Callable[..., Any]


class Parsed(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A value that a function reads, raising ValueError if it cannot."""

    def __init__(self, name: str, read: Callable[[str], object]) -> None:
        self.name, self._read = name, read

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._read(value) if isinstance(value, str) else value
        except ValueError as error:
            self.fail(f"{error}.", param, ctx)


ADDRESS = Parsed("ADDRESS", read_address)
GROUP = Parsed("GROUP", read_group)
NAME = Parsed("NAME", check_crawl_name)
WHERE = Parsed("WHERE", read_position)


def twinned(flag: str, *names: str, **details: Any) -> Callable[[Command], Command]:
    """An option with its twin in the environment."""
    variable = "CRAWLPIPE_" + flag.removeprefix("--").upper().replace("-", "_")
    return click.option(flag, *names, envvar=variable, show_envvar=True, **details)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


json_option = click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
set_option = click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A setting. Repeatable.")
workers_option = twinned("--workers", type=click.IntRange(0, 256), metavar="N", help="Worker processes to start.")
network_option = twinned("--allow-network", multiple=True, metavar="CIDR", help="Open a non-public range. Repeatable.")
http_option = together(  # For the commands that run for long, and so are watched.
    twinned(
        "--http",
        type=ADDRESS,
        help="Serve the status page, /metrics and /healthz at PORT (on loopback) or HOST:PORT.",
    ),
    twinned(
        "--log-format",
        type=click.Choice(list(FORMATS)),
        default="plain",
        is_eager=True,
        expose_value=False,
        callback=lambda _context, _parameter, name: use_log_format(name),
        help="How standard error is written. Default: plain.",
    ),
)
seed_options = together(
    click.argument("urls", nargs=-1, metavar="[URL]..."),
    click.option("--seeds", "seeds_file", metavar="FILE", help="URLs, JSON seeds or a table; - is standard input."),
    click.option("--url-column", metavar="COLUMN", help="The table's URL column, by name or number."),
    click.option("--name", type=NAME, help="The crawl's name. Default: derived from the seeds."),
    click.option(
        "--depth", type=click.IntRange(0, 1_000_000), metavar="N", help="The most links to follow from a seed."
    ),
    set_option,
)


@dataclass(frozen=True)
class Given:
    """What the shared options come to."""

    target: Target
    changes: dict[str, Any]  # To a crawl's settings.


def connected(command: Command) -> Command:
    """Adds the options of every command, and passes them as `given`, with --set, --depth and --allow-network."""

    @together(
        twinned("--broker", type=Parsed("HOST:PORT", read_broker), help="An existing Kafka cluster."),
        twinned("--data", type=Path, default=DEFAULT_DATA, metavar="DIR", help="The local broker's folder."),
        twinned("--prefix", type=Parsed("TEXT", read_prefix), default=DEFAULT_PREFIX, help="Starts each topic's name."),
        twinned("--config", type=Path, metavar="FILE", help="Settings, as YAML."),
    )
    @functools.wraps(command)
    def with_given(broker: str | None, data: Path, prefix: str, config: Path | None, **own: Any) -> Any:
        depth = own.pop("depth", None)
        flags = [*own.pop("assignments", ()), *([] if depth is None else [f"scope.max_depth={depth}"])]
        loaded = load_config(config, flags)
        opened = [block for flag in own.pop("allow_network", ()) for block in flag.split(",")]
        network = replace(loaded.worker.network, allow=(*loaded.worker.network.allow, *opened))
        AddressGuard(network.allow)
        target = Target(
            broker, data.expanduser(), prefix, replace(loaded.worker, network=network), own.pop("http", None)
        )
        return command(given=Given(target, loaded.crawl), **own)

    return with_given


def typed_urls(arguments: Sequence[str]) -> list[str]:
    urls = [typed_url(argument) for argument in arguments]
    for argument, url in zip(arguments, urls, strict=True):
        if Path(argument[:200]).is_file():
            raise UsageError(f"{argument} is a file: give it as --seeds {argument}, or write the URL with its scheme.")
        if url is None:
            raise UsageError(f"{argument!r} is not an http or https URL.")
    return [url for url in urls if url]


def given_seeds(urls: Sequence[str], seeds_file: str | None, url_column: str | None) -> Iterator[Seed]:
    """Each gets an id, so that the same command again adds nothing."""
    bad_lines = 0

    def report(number: int, why: str) -> None:
        nonlocal bad_lines
        bad_lines += 1
        if bad_lines <= MAX_BAD_LINES_SHOWN:
            say(f"{file_label(seeds_file or '')}, line {number}: {why}")

    yield from (Seed(url, id=f"arg-{number}") for number, url in enumerate(urls, 1))
    if seeds_file is not None:
        yield from read_seeds(seeds_file, url_column, report)
    if bad_lines > MAX_BAD_LINES_SHOWN:
        say(f"{bad_lines - MAX_BAD_LINES_SHOWN:,} more lines have faults.")


def note_unused_settings(given: Given) -> None:
    """For commands that run workers, and no one crawl."""
    if given.changes:
        say(f"Settings under {', '.join(given.changes)} belong to a crawl: `crawl`, `seed` and `set` apply them.")
