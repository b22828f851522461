"""`python -m tests.faults`"""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from crawlpipe.runtime.logs import set_up_logs
from tests.faults.fleet import Stuck
from tests.faults.saboteur import KINDS
from tests.faults.suite import run_suite


def _kinds(context, option, text):
    if unknown := [kind for kind in text.split(",") if kind not in KINDS]:
        raise click.BadParameter(f"{unknown[0]!r} is not one of {', '.join(KINDS)}.")
    return text.split(",")


@click.command()
@click.option("--seed", default=1, show_default=True, help="Chooses the faults, their victims and their moments.")
@click.option("--faults", "count", type=click.IntRange(0), default=100, help="Default: 100. 0 is each kind once.")
@click.option("--kinds", default=",".join(KINDS), callback=_kinds, metavar="A,B", help=f"Of {', '.join(KINDS)}.")
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder that keeps the data and all logs.")
def main(seed, count, kinds, keep):
    """Crawl 50 hosts with three workers under faults. Exits 1 if a guarantee is broken or a time target missed."""
    if keep and keep.exists():
        raise click.UsageError(f"{keep} exists already.")
    set_up_logs(30)
    with ExitStack() as stack:
        folder = (keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        try:
            report = run_suite(folder, seed, count, kinds, lambda line: click.echo(line, err=True))
        except Stuck as error:
            raise click.ClickException(str(error)) from None
    click.echo("\n".join([f"seed: {seed}", *report.lines()]))
    raise SystemExit(bool(report.broken or report.late))


if __name__ == "__main__":
    main()
