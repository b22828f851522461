"""Notices that a local crawl's results come from other processors than it has now, and says how to get new ones."""

import os
import shlex
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl, crawl_name_of
from crawlpipe.runtime.local.processor_code import ProcessorCode, code_of_path, describe_changes
from crawlpipe.runtime.local.setups import Setup, SetupStore
from crawlpipe.runtime.target import DEFAULT_DATA, DEFAULT_PREFIX, ClusterTarget

MAX_STEM_LENGTH = 110  # Of a replay's name, which leaves room for its ending.


class OldOutput(NamedTuple):
    changes: Sequence[str]
    replay_name: str
    replay_arguments: Sequence[str]
    where: Sequence[str]  # The flags that name the data folder and the prefix.
    needs_file: bool  # Some processors are functions of a program, which a command cannot load.

    def lines(self, export_flags: Sequence[str] = ()) -> list[str]:
        commands = [["replay", *self.replay_arguments], ["export", self.replay_name, *export_flags]]
        first = "put the processors in a file, here FILE.py, and run" if self.needs_file else "run"
        return [
            f"The output is old: the processors have changed since this crawl began ({'; '.join(self.changes)}), "
            "and a rerun does not judge fetched pages again. If they now lead to other pages, crawl with --fresh.",
            f"To judge them again without fetching, {first}:",
            *(f"  {shlex.join(['crawlpipe', *command, *self.where])}" for command in commands),
        ]


def check_processors(
    target: ClusterTarget, pipeline: Pipeline, crawl: Crawl, functions: Sequence[ProcessorCode], runs_them: bool
) -> OldOutput | None:
    """Compares the processors with those that the crawl began with. Until it has a result, it begins with these."""
    if target.broker:
        return None
    store = SetupStore(target.data, target.prefix)
    setup = target.given_setup().over(store.load().get(crawl.id, Setup()))
    now = [*map(code_of_path, setup.processors or ()), *(functions or map(ProcessorCode, setup.functions))]
    if not pipeline.progress.summary(crawl.id).done:
        if runs_them:
            store.replace_code(crawl.id, now)
        return None
    before = store.code(crawl.id)
    changes = [] if before is None else describe_changes(before, now)
    return _advice(changes, target, pipeline, crawl, setup) if changes else None


def _advice(changes: list[str], target: ClusterTarget, pipeline: Pipeline, crawl: Crawl, setup: Setup) -> OldOutput:
    if crawl.is_fetched_replay and crawl.replay_of:  # It has no responses of its own.
        source, name = crawl_name_of(crawl.replay_of[0]), crawl.name
    else:
        source, name = crawl.name, _replay_name(pipeline, crawl)
    paths = [*map(os.path.relpath, setup.processors or ()), *(["FILE.py"] if setup.functions else [])]
    arguments = [source, "--topic", "fetched", "--as", name]
    kept = SetupStore(target.data, target.prefix).load().get(pipeline.crawls.named(source).id, Setup())
    if setup.functions or kept.all_processors != setup.all_processors:
        arguments += ["--set", f"processors={','.join(paths) or 'none'}"]
    where = [] if target.data == DEFAULT_DATA else ["--data", str(target.data)]
    where += [] if target.prefix == DEFAULT_PREFIX else ["--prefix", target.prefix]
    return OldOutput(changes, name, arguments, where, bool(setup.functions))


def _replay_name(pipeline: Pipeline, crawl: Crawl) -> str:
    """Returns a name that `replay` accepts: a new one, or that of an earlier replay of this crawl."""
    taken = {each.name for each in pipeline.known_crawls() if each.replay_of != (crawl.id, "fetched")}
    names = (f"{crawl.name[:MAX_STEM_LENGTH]}-replay{number if number > 1 else ''}" for number in count(1))
    return next(name for name in names if name not in taken)
