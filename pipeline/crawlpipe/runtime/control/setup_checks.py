"""Checks, before any request, that a crawl can get its setup."""

import asyncio
import json
import subprocess
import sys
from collections.abc import Sequence
from ipaddress import ip_address
from itertools import compress

from crawlpipe.http_client.address_guard import AddressGuard
from crawlpipe.http_client.origins import parse_origin
from crawlpipe.model.errors import CrawlpipeError, UsageError
from crawlpipe.runtime.local.child_processes import describe_exit
from crawlpipe.runtime.local.setups import RunningSetup, Setup

_GIVE_OTHERS = "`--set processors=PATH` gives others, and `--set processors=none` goes on without"
_LOAD = """
import json, sys
from crawlpipe.model.errors import UsageError
from crawlpipe.processors.loading import load_processors
from crawlpipe.processors.selection import require_processors
try:
    require_processors(load_processors(sys.argv[2:]), json.loads(sys.argv[1]))
except UsageError as error:
    sys.exit("\\n" + " ".join(str(error).split()))
"""


def require_kept_processors(subject: str, setup: Setup) -> None:
    """Raises UsageError unless a new worker could load the processors that some crawls began with."""
    if setup.functions:
        raise UsageError(
            f"The {subject} began with functions that only its own program has ({', '.join(setup.functions)}): "
            f"pass them to crawlpipe.crawl again; {_GIVE_OTHERS}."
        )
    if problem := why_not_loadable(setup.processors or ()):
        raise UsageError(f"{problem.removesuffix('.')}. The {subject} began with it: {_GIVE_OTHERS}.")


def require_used_processors(paths: Sequence[str], use: Sequence[str] | None) -> None:
    """Raises UsageError unless a worker with these processors would have all that `use` names."""
    if use and (problem := why_not_loadable(paths, use)):
        raise UsageError(problem)


def why_not_loadable(paths: Sequence[str], use: Sequence[str] = ()) -> str | None:
    """Loads processors as a worker would, in a process of its own, since they may do anything when imported."""
    if not (paths or use):
        return None
    argv = [sys.executable, "-P", "-c", _LOAD, json.dumps(use), *paths]
    ended = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if ended.returncode == 1 and ended.stderr.strip():
        return ended.stderr.strip().rpartition("\n")[2]
    return f"Loading {', '.join(paths)} ended with {describe_exit(ended.returncode)}." if ended.returncode else None


async def require_running_setup(name: str, kept: Setup, running: RunningSetup) -> None:
    """Raises CrawlpipeError unless the running workers have the crawl's setup, or their user gave them another."""
    restart = "stop them first, or start them again with"
    if running.given.processors is None and running.setup.all_processors != kept.all_processors:
        began, have = (", ".join(each.all_processors) or "none" for each in (kept, running.setup))
        raise CrawlpipeError(
            f"The crawl {name} began with other processors ({began}) than the running workers have ({have}): "
            f"{restart} `--set processors=PATH`."
        )
    if missing := await _missing_addresses(kept, running):
        raise CrawlpipeError(
            f"The crawl {name} began with addresses that the running workers may not reach: "
            f"{restart} `--allow-network {','.join(missing)}`."
        )


async def _missing_addresses(kept: Setup, running: RunningSetup) -> list[str]:
    allowed = running.setup.addresses
    ranges = [each for each in kept.ranges or () if each not in allowed and running.given.ranges is None]
    hosts, guard = [each for each in kept.seed_hosts if each not in allowed], AddressGuard(allowed)
    blocked = await asyncio.gather(*(is_blocked(each, guard) for each in hosts))
    return [*ranges, *compress(hosts, blocked)]


async def is_blocked(endpoint: str, guard: AddressGuard) -> bool:
    """Whether the guard refuses a seed's host. Most are public, and need no entry."""
    origin = parse_origin(f"http://{endpoint}")
    if origin is None:
        return False
    try:
        found = await asyncio.get_running_loop().getaddrinfo(origin.hostname, origin.port)
    except (OSError, UnicodeError):
        return False
    return not any(guard.allows(origin, ip_address(address[0])) for *_, address in found)
