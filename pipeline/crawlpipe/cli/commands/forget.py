"""`crawlpipe forget`"""

from collections.abc import Sequence

import click

from crawlpipe.cli import options
from crawlpipe.cli.context import CommandContext, run_command
from crawlpipe.cli.live_control import confirm, report_change
from crawlpipe.model.crawls import crawl_id_of
from crawlpipe.runtime.control.forget import forget_crawls
from crawlpipe.runtime.local.setups import SetupStore


@options.command(example="forget news")
@click.argument("name", type=options.NAME, nargs=-1, required=True)
@options.json_option
def forget(common: options.Common, name: Sequence[str], as_json: bool) -> None:
    """Drop a crawl's queue, waiting seeds, seen URLs, settings and totals, so that its name starts anew.

    Its records stay on the topics until `prune` or retention deletes them. If one of several names is unknown, none is
    forgotten.
    """
    names = list(dict.fromkeys(name))

    async def forget_all(context: CommandContext) -> bool:
        crawls = await forget_crawls(context.pipeline, names)
        if not (target := common.target).broker:
            SetupStore(target.data, target.prefix).delete(
                crawl_id_of(each.name, each.incarnation - 1) for each in crawls
            )
        return await confirm(context, max(crawls, key=lambda crawl: crawl.revision))

    confirmed = run_command(common.target, "control", forget_all)
    which = {"crawl": name[0]} if len(name) == 1 else {"crawls": names}
    lines = [f"The crawl {each} is forgotten." for each in names]
    report_change({**which, "state": "forgotten"}, lines, confirmed, as_json)
