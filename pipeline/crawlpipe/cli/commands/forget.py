"""`crawlpipe forget`"""

from collections.abc import Sequence

import click

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.cli.live_control import confirm, report_change
from crawlpipe.model.crawls import crawl_id_of
from crawlpipe.runtime.control.forget import forget_crawls
from crawlpipe.runtime.control.remove_documents import remove_documents
from crawlpipe.runtime.local.setups import SetupStore


@options.command(example="forget news")
@click.argument("name", type=options.NAME, nargs=-1, required=True)
@click.option("--documents", is_flag=True, help="Remove its documents too, even if it is forgotten already.")
@options.json_option
def forget(common: options.Common, name: Sequence[str], documents: bool, as_json: bool) -> None:
    """Drop a crawl's queue, waiting seeds, seen URLs, settings and totals, so that its name starts anew.

    Its documents are kept. Its records stay on the topics until `prune` or retention deletes them. If one of several
    names is unknown, none is forgotten.
    """
    names = list(dict.fromkeys(name))
    confirmed, with_documents = run_command(
        common.target, "control", lambda context: _forget(context, names, documents)
    )
    which = {"crawl": name[0]} if len(name) == 1 else {"crawls": names}
    lines = [_line(each, each in with_documents, documents) for each in names]
    report_change({**which, "state": "forgotten"}, lines, confirmed, as_json)


async def _forget(context: CommandContext, names: Sequence[str], documents: bool) -> tuple[bool, set[str]]:
    """Returns whether workers have confirmed it, and the names of the crawls that had documents."""
    services, pipeline, _ = context
    await pipeline.refresh_tables()
    with_documents = {*pipeline.crawls.asking_for["documents"], *pipeline.progress.documents}
    if removes := documents and await pipeline.has_topics("documents"):
        await pipeline.require("documents")
    crawls = await forget_crawls(pipeline, names, again=documents)
    if not (target := services.target).broker:
        SetupStore(target.data, target.prefix).delete(crawl_id_of(each.name, each.incarnation - 1) for each in crawls)
    if removes:
        await remove_documents(services, pipeline, crawls)
    return await confirm(context, max(crawls, key=lambda crawl: crawl.revision)), with_documents


def _line(name: str, had_documents: bool, removed: bool) -> str:
    if removed:
        return f"The crawl {name} is forgotten. " + (
            "Its documents are removed." if had_documents else "It had no documents."
        )
    kept = f" Its documents are kept: `crawlpipe forget {name} --documents` removes them." if had_documents else ""
    return f"The crawl {name} is forgotten.{kept}"
