"""`crawlpipe schema`"""

import json

import click

from crawlpipe.cli import options
from crawlpipe.model.schemas import KINDS, schemas


def _read_kind(text: str) -> str:
    """Returns the kind of message that the text names, which may also be a topic's name."""
    kind = text.lower().replace("rejected", "rejection").removesuffix("s")
    if kind not in KINDS:
        raise ValueError(f"{text!r} has no schema: use one of {', '.join(KINDS)}")
    return kind


@options.command(example="schema result")
@click.argument("kind", type=options.ParsedType("KIND", _read_kind), required=False)
@click.option("--json", is_flag=True, expose_value=False, help="Has no effect: the output is always JSON.")
def schema(common: options.Common, kind: str | None) -> None:
    """Print the JSON Schemas of the public messages. It needs no broker.

    KIND is seed, result, event, rejection or document. Without one, all come in one object, under those keys.
    """
    click.echo(json.dumps(schemas()[kind] if kind else schemas(), indent=2))
