"""Looks up crawls, and changes their settings and state. Changes are written to `crawls`, and so survive restarts."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from msgspec.structs import replace

from crawlpipe.agents.templates import with_template
from crawlpipe.inputs.config.load import apply_changes
from crawlpipe.kafka.pipeline import Pipeline
from crawlpipe.model.crawls import Crawl, CrawlState, ForgottenSeeds
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.model.settings import ScopeSettings
from crawlpipe.runtime.control.write_crawls import update_crawls

MAX_NAMES_SHOWN = 5
# Each gives its value as `--set` takes it, in one spelling.
FIXED_SCOPE_SETTINGS: Mapping[str, Callable[[ScopeSettings], str]] = {
    "traps": lambda scope: str(scope.traps).lower(),
    "ignore_parameters": lambda scope: ",".join(sorted(set(scope.ignore_parameters))) or "none",
}


async def existing_crawl(pipeline: Pipeline, name: str) -> Crawl:
    await pipeline.refresh_tables()
    crawls = {crawl.name: crawl for crawl in pipeline.known_crawls()}
    if name in crawls:
        return crawls[name]
    raise no_such_crawl(name, crawls)


def similar_names(name: str, known: Collection[str]) -> list[str]:
    return get_close_matches(name, known, n=3, cutoff=0.5)


def no_such_crawl(name: str, known: Collection[str]) -> CrawlpipeError:
    similar = similar_names(name, known) or list(known)[-MAX_NAMES_SHOWN:]
    return CrawlpipeError(f"There is no crawl named {name}" + (f"; there is {', '.join(similar)}." if similar else "."))


def crawls_named(names: Sequence[str]) -> str:
    """Returns `crawl a`, or `crawls a, b`: the first few names, and a count of the rest."""
    rest = len(names) - MAX_NAMES_SHOWN
    listed = ", ".join(names[:MAX_NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")
    return f"crawls {listed}" if len(names) > 1 else f"crawl {listed}"


async def update_crawl(pipeline: Pipeline, name: str, change: Callable[[Crawl], Crawl]) -> Crawl:
    """Applies `change` to the crawl as it is stored, and returns the result."""
    return (await update_crawls(pipeline, [name], change))[name].after


async def store_crawl(pipeline: Pipeline, crawl: Crawl) -> Crawl:
    """Replaces whatever is stored under the crawl's name. To change a part of it, use `update_crawl`."""
    return await update_crawl(pipeline, crawl.name, lambda _: crawl)


async def store_settings(
    pipeline: Pipeline, names: Iterable[str], changes: Mapping[str, Any], templates: Mapping[str, str] | None = None
) -> list[Crawl]:
    """Applies the changes to each of these crawls, and returns them as stored. A new one begins from its template."""
    names, templates = sorted(names), templates or {}
    if templates:
        await pipeline.refresh_tables()
    await refuse_fixed_changes(pipeline, names, changes)

    def change(crawl: Crawl) -> Crawl:
        return with_changes(from_template(pipeline, crawl, templates.get(crawl.name)), changes)

    return [update.after for update in (await update_crawls(pipeline, names, change)).values()]


def from_template(pipeline: Pipeline, crawl: Crawl, template: str | None) -> Crawl:
    """Returns a new crawl with the template's settings, and any other as it is. The tables must have been read."""
    if template is None or pipeline.exists(crawl):
        return crawl
    if not pipeline.exists(pipeline.crawls.named(template)):
        unknown = no_such_crawl(template, [each.name for each in pipeline.known_crawls()])
        raise UsageError(f"The new crawl {crawl.name} cannot begin from its seeds' template. {unknown}")
    return with_template(pipeline, crawl, template)


async def refuse_fixed_changes(pipeline: Pipeline, names: Iterable[str], changes: Mapping[str, Any]) -> None:
    """Raises UsageError if the changes would alter how a crawl that has begun compares URLs."""
    if FIXED_SCOPE_SETTINGS.keys().isdisjoint(changes.get("scope", ())):
        return
    await pipeline.refresh_tables()
    for crawl in map(pipeline.crawls.named, names):
        old, new = crawl.settings.scope, with_changes(crawl, changes).settings.scope
        for name, spelled in FIXED_SCOPE_SETTINGS.items():
            if spelled(old) != spelled(new) and pipeline.progress.summary(crawl.id).admitted:
                raise UsageError(
                    f"scope.{name} is fixed, since the crawl {crawl.name} has begun and its seen-set rests on it. "
                    f"Keep it with scope.{name}={spelled(old)}, or use another name or `crawl --fresh`."
                )


def next_incarnation(crawl: Crawl, seeds: ForgottenSeeds | None = None) -> Crawl:
    """Returns the crawl's next incarnation, for which no earlier id, seen URL or setting counts, nor these seeds."""
    return Crawl(crawl.name, crawl.incarnation + 1, "forgotten", forgotten_seeds=seeds)


def with_changes(crawl: Crawl, changes: Mapping[str, Any], state: CrawlState | None = None) -> Crawl:
    """Returns the crawl with these changes to its settings, and in this state if one is given."""
    changed = replace(crawl, settings=apply_changes(crawl.settings, changes))
    if state:
        return replace(changed, state=state, paused_for_disk=False)
    return replace(changed, state="running") if crawl.state == "forgotten" else changed


async def pause_crawls(pipeline: Pipeline, crawls: Iterable[Crawl], for_disk: bool = False) -> list[str]:
    """Pauses those that no other command has paused, cancelled or forgotten meanwhile, and returns their names."""
    ids = {crawl.name: crawl.id for crawl in crawls}

    def pause(crawl: Crawl) -> Crawl:
        is_active = crawl.id == ids[crawl.name] and crawl.state in ("running", "forgotten")
        return replace(crawl, state="paused", paused_for_disk=for_disk) if is_active else crawl

    updates = await update_crawls(pipeline, ids, pause) if ids else {}
    return [name for name, (before, after) in updates.items() if before.state != after.state]
