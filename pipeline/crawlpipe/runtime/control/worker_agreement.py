"""Checks that two commands in one data folder can share workers: each may end up running the other's crawl."""

import asyncio
import hashlib
from collections.abc import Iterator, Sequence
from itertools import compress

import msgspec

from crawlpipe.http_client.address_guard import AddressGuard
from crawlpipe.inputs.config.load import dump_worker
from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.control.setup_checks import is_blocked
from crawlpipe.runtime.local.crawl_commands import CommandWorkers, CrawlCommand
from crawlpipe.runtime.local.processor_code import code_of_path
from crawlpipe.runtime.local.setups import Setup
from crawlpipe.runtime.target import ClusterTarget

_SECRET_KEYS = ("credentials", "network.proxy", "kafka.sasl")


def describe_workers(target: ClusterTarget, setup: Setup, function_ids: Sequence[str]) -> CommandWorkers:
    sections = msgspec.json.decode(dump_worker(target.settings))
    values = {"credentials": sections.pop("credentials", None) or None}
    sections.pop("processors", None)
    values |= {f"{name}.{key}": value for name, section in sections.items() for key, value in section.items()}
    values.pop("network.allow", None)
    settings = {key: msgspec.json.encode(value, order="sorted").decode() for key, value in values.items() if value}
    for key in settings.keys() & _SECRET_KEYS:  # Slow, so that the file is of little use for guessing a password.
        settings[key] = hashlib.scrypt(settings[key].encode(), salt=key.encode(), n=2**14, r=8, p=1).hex()
    code = hashlib.sha256(msgspec.json.encode([code_of_path(each) for each in setup.processors or ()])).hexdigest()
    return CommandWorkers(setup, settings, code, tuple(function_ids))


async def require_agreement(own: CommandWorkers, other: CrawlCommand) -> None:
    """Raises CrawlpipeError, naming each difference."""
    if (theirs := other.workers) is None:
        return
    differences = [*_in_processors(own, theirs), *await _in_addresses(own.setup, theirs.setup), *_in_rest(own, theirs)]
    if differences:
        raise CrawlpipeError(
            f"The crawl {other.crawl} is running in this data folder (process {other.pid}), and its workers' settings "
            f"differ: {'; '.join(differences)}. Give both the same, wait for its end, or use another data folder."
        )


def _in_processors(own: CommandWorkers, theirs: CommandWorkers) -> Iterator[str]:
    if own.setup.all_processors != theirs.setup.all_processors:
        yield _both("processors", *(", ".join(each.setup.all_processors) or "none" for each in (theirs, own)))
    elif own.function_ids != theirs.function_ids:
        yield f"its functions ({', '.join(own.setup.functions)}) are other objects than these, or another program's"
    elif own.code != theirs.code:
        yield "the processors' code has changed since it began"


async def _in_addresses(own: Setup, theirs: Setup) -> list[str]:
    if set(own.addresses) == set(theirs.addresses):
        return []
    there, here = await asyncio.gather(_opened(theirs), _opened(own))
    return [] if there == here else [_both("network.allow", ",".join(there) or "none", ",".join(here) or "none")]


async def _opened(setup: Setup) -> list[str]:
    """Returns the setup's ranges, and those of its seeds' hosts that need an entry."""
    guard = AddressGuard(ranges := setup.ranges or ())
    blocked = await asyncio.gather(*(is_blocked(each, guard) for each in setup.seed_hosts))
    return sorted({*ranges, *compress(setup.seed_hosts, blocked)})


def _in_rest(own: CommandWorkers, theirs: CommandWorkers) -> Iterator[str]:
    for key in sorted(own.settings.keys() | theirs.settings.keys()):
        there, here = (each.settings.get(key, "the default") for each in (theirs, own))
        if there != here:
            yield f"{key} is not the same" if key in _SECRET_KEYS else _both(key, there, here)


def _both(key: str, there: str, here: str) -> str:
    return f"{key} is {there} there, and {here} here"
