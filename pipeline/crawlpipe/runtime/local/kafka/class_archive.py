"""A class-data archive, which saves the JVM from parsing Kafka's classes at every start.

A broker that has no archive lists the classes that it loads. When it has stopped, the archive is built from that list
in the background. Nothing depends on it: the JVM ignores an archive that does not fit.
"""

import hashlib
import os
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from crawlpipe.runtime.local.files import cache_folder
from crawlpipe.runtime.local.locks import try_lock

MAX_ARCHIVES = 3

# The JVM crashes on a truncated archive, so only a finished one gets the name.
_BUILD = 'archive=$1; shift; nice "$@" && sync "$archive.draft" && mv -f "$archive.draft" "$archive"'


class ClassArchive:
    def __init__(self, jvm: Sequence[str], files: Sequence[Path], class_list: Path) -> None:
        """`jvm` is the program with its options; `files` are the program and the jars."""
        # A JVM accepts only an archive made by itself from these very files, so any change leads to a new name.
        stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in files]
        name = hashlib.sha256(repr((jvm, stamps)).encode()).hexdigest()[:16]
        self.path = cache_folder() / "classes" / f"{name}.jsa"
        self._jvm = jvm
        self._class_list = class_list

    def jvm_options(self) -> list[str]:
        """Returns the options that use the archive, or else those that list the classes for building it."""
        self._class_list.unlink(missing_ok=True)
        if self.path.exists():
            return [f"-XX:SharedArchiveFile={self.path}"]
        return [f"-XX:DumpLoadedClassList={self._class_list.name}"]

    def build_in_background(self) -> None:
        """Starts building the archive. That takes seconds, and is the one process that may outlive its parent."""
        with suppress(OSError):
            classes = self._class_list.read_bytes()
            self._class_list.unlink()
            if not self.path.exists() and (lock := try_lock(self.path.with_name("lock"))):
                with lock:
                    self._discard_old()
                    self._spawn(classes[: classes.rfind(b"\n") + 1], lock.fileno())

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def _discard_old(self) -> None:
        for old in sorted(self.path.parent.glob("*.jsa*"), key=os.path.getmtime, reverse=True)[MAX_ARCHIVES - 1 :]:
            old.unlink()

    def _spawn(self, classes: bytes, lock_fd: int) -> None:
        listing = self.path.with_name("classes.txt")
        listing.write_bytes(classes)
        dump = ["-Xshare:dump", f"-XX:SharedClassListFile={listing}", f"-XX:SharedArchiveFile={self.path}.draft"]
        builder = subprocess.Popen(
            ["/bin/sh", "-c", _BUILD, "sh", self.path, *self._jvm, *dump],
            cwd=self.path.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[lock_fd],
            start_new_session=True,
        )
        threading.Thread(target=builder.wait, daemon=True).start()
