"""Downloads Apache Kafka's jars once, into the user's cache."""

import hashlib
import math
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.files import cache_folder, explain_os_errors
from crawlpipe.runtime.local.locks import try_lock
from crawlpipe.runtime.logs import tell_user

MIRROR_VARIABLE = "CRAWLPIPE_MAVEN_MIRROR"
MAX_DOWNLOADS = 8


@dataclass(frozen=True, slots=True)
class Jar:
    group: str
    artifact: str
    version: str
    sha256: str

    @property
    def name(self) -> str:
        return f"{self.artifact}-{self.version}.jar"


def pinned_jars() -> list[Jar]:
    lines = Path(__file__).with_name("jars.txt").read_text().splitlines()
    return [Jar(*line.replace(":", " ").split()) for line in lines if not line.startswith("#")]


def class_path(jars: Sequence[Jar]) -> list[Path]:
    """Returns the jars' paths, downloading any missing ones. Only a verified file ever gets one of these names."""
    folder = cache_folder() / "jars"
    with explain_os_errors(folder):
        if _missing(jars, folder):
            with try_lock(folder / "lock", timeout=math.inf) or nullcontext():
                _fetch_all(_missing(jars, folder), folder)
    return [folder / jar.name for jar in jars]


def discard_damaged(jars: Sequence[Jar]) -> bool:
    """Removes cached files that no longer match their sums. Returns whether there were any."""
    cached = {cache_folder() / "jars" / jar.name: jar.sha256 for jar in jars}
    damaged = [path for path, sha256 in cached.items() if path.exists() and _sha256(path) != sha256]
    for path in damaged:
        path.unlink(missing_ok=True)
    return bool(damaged)


def _missing(jars: Sequence[Jar], folder: Path) -> list[Jar]:
    return [jar for jar in jars if not (folder / jar.name).exists()]


def _fetch_all(jars: Sequence[Jar], folder: Path) -> None:
    if not jars:  # Another process fetched them while this one waited.
        return
    staging = folder / "staging"
    shutil.rmtree(staging, ignore_errors=True)
    pool = ThreadPoolExecutor(MAX_DOWNLOADS)
    try:
        downloads = [pool.submit(_fetch, jar, staging, folder) for jar in jars]
        for download in _with_progress(as_completed(downloads), len(jars)):
            download.result()
    finally:
        pool.shutdown(cancel_futures=True)
        shutil.rmtree(staging, ignore_errors=True)


def _fetch(jar: Jar, staging: Path, folder: Path) -> None:
    download = _download(jar, staging)
    if _sha256(download) != jar.sha256:
        raise CrawlpipeError(f"The download of {jar.name} does not match its SHA-256 sum, so it was discarded.")
    download.replace(folder / jar.name)


def _download(jar: Jar, staging: Path) -> Path:
    from jgo.maven import MavenContext

    mirror = os.environ.get(MIRROR_VARIABLE, "").rstrip("/")
    maven = MavenContext(repo_cache=staging, remote_repos={"mirror": mirror} if mirror else None)
    try:
        return Path(maven.project(jar.group, jar.artifact).at_version(jar.version).artifact().resolve())
    except (OSError, RuntimeError, ValueError) as error:
        if isinstance(error, OSError) and error.errno:  # A disk error: network errors have no errno.
            raise
        cause = "does not serve it" if isinstance(error, RuntimeError) else "cannot be reached"
        raise CrawlpipeError(
            f"Cannot fetch {jar.name} for the local broker, as the Maven repository {cause}: "
            f"check the network, or name a mirror in {MIRROR_VARIABLE}."
        ) from error


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _with_progress(downloads: Iterable[Future[None]], total: int) -> Iterable[Future[None]]:
    title = f"Fetching Apache Kafka, once ({total} files)"
    if not sys.stderr.isatty():
        tell_user(title)
        return downloads
    from rich.console import Console
    from rich.progress import track

    return track(downloads, title, total=total, console=Console(stderr=True), transient=True)
