"""Finds a Java runtime for the broker: the user's own, or else one downloaded into the cache."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from crawlpipe.model.errors import CrawlpipeError
from crawlpipe.runtime.local.files import cache_folder, explain_os_errors
from crawlpipe.runtime.logs import tell_user

OLDEST_VERSION = 17
FETCHED_VENDOR, FETCHED_VERSION = "temurin-jre", "21"


def find_java() -> Path:
    """Returns the path of a `java` of version 17 or later."""
    return next((java for java in _candidates() if _version(java) >= OLDEST_VERSION), None) or _fetch()


def _candidates() -> Iterator[Path]:
    home = os.environ.get("JAVA_HOME")
    for folder in (*([f"{home}/bin"] if home else []), *os.get_exec_path(), str(_fetched_home() / "bin")):
        if java := shutil.which("java", path=folder):
            yield Path(java).resolve()


def _version(java: Path) -> int:
    """Returns the major version, or 0 if it does not run. Java 8 calls itself 1.8, and so counts as 1."""
    match = re.search(r'(?:JAVA_VERSION=|version )"(\d+)', _version_text(java))
    return int(match[1]) if match else 0


def _version_text(java: Path) -> str:
    # A runtime states its version in a file; only a wrapper script has to be run and asked.
    release = java.parent.parent / "release"
    try:
        if release.is_file():
            return release.read_text(errors="replace")
        return subprocess.run([java, "-version"], capture_output=True, text=True, errors="replace", timeout=30).stderr
    except (OSError, subprocess.TimeoutExpired):
        return ""


def _fetched_home() -> Path:
    """Returns the link to the downloaded runtime. With it, later starts need neither cjdk's index nor the network."""
    return cache_folder() / "java" / "home"


def _fetch() -> Path:
    link = _fetched_home()
    tell_user(f"No Java {OLDEST_VERSION} or later was found, so a runtime is being fetched, once")
    with explain_os_errors(link.parent):
        home = _download(link.parent)
        draft = link.with_name(f"home.{os.getpid()}")
        draft.symlink_to(home)
        draft.replace(link)
    return (home / "bin" / "java").resolve()


def _download(folder: Path) -> Path:
    import cjdk

    try:
        on_tty = sys.stderr.isatty()
        return Path(cjdk.java_home(vendor=FETCHED_VENDOR, version=FETCHED_VERSION, cache_dir=folder, progress=on_tty))
    except Exception as error:  # Not all of cjdk's errors are CjdkError.
        raise CrawlpipeError(
            f"The local broker needs Java {OLDEST_VERSION} or later, and none could be found or fetched: install one "
            "(`apt install default-jre-headless`, `brew install --cask temurin`) or set JAVA_HOME."
        ) from error
