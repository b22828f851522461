"""The entry point: finds the subcommand, runs it and exits."""

import importlib
import logging
import os
import pkgutil
from contextlib import suppress
from difflib import get_close_matches
from typing import NoReturn

import click

from crawlpipe.cli import commands
from crawlpipe.model.display_text import escape_controls
from crawlpipe.runtime.logs import set_up_logs
from crawlpipe.runtime.shutdown import run_and_exit
from crawlpipe.version import VERSION


class _LazyGroup(click.Group):
    """The files of `commands` as subcommands. Each holds the command of its name, and is imported when needed."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        module = importlib.import_module(f"{commands.__name__}.{cmd_name}")
        return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        word, names = args[0], self.list_commands(ctx)
        suggestions = [f"crawl {word}"] if "://" in word else get_close_matches(word, names, n=1)
        if suggestions and word not in names and not ctx.resilient_parsing:
            ctx.fail(f"No such command {word!r}; did you mean `crawlpipe {suggestions[0]}`?")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        with suppress(BrokenPipeError):  # A reader such as `head` closed the pipe. Click would call that a failure.
            return super().invoke(ctx)
        return 0


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(VERSION, prog_name="crawlpipe")
def crawlpipe() -> None:
    """A polite, durable web crawler that runs on Kafka.

    \b
    Example:
      crawlpipe crawl https://a.example/ --out pages.jsonl
    """


def main() -> NoReturn:
    set_up_logs(logging.WARNING, logging.INFO if os.environ.get("CRAWLPIPE_DEBUG") else logging.CRITICAL)
    run_and_exit(_dispatch)


def _dispatch() -> int | None:
    try:
        code: int | None = crawlpipe.main(prog_name="crawlpipe", standalone_mode=False)
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.ClickException as error:
        if not isinstance(error, click.exceptions.NoArgsIsHelpError):
            error.message = escape_controls(error.message)
        error.show()
        return error.exit_code
    return code
