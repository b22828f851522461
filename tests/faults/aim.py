"""Aims faults at moments in the documents agent's work, through the probes in the workers."""

import itertools
from collections import Counter
from functools import partial

from tests.faults.fleet import until
from tests.faults.probes import FOLDER_VARIABLE

# For each kind of fault, in turn. None leaves the moment to chance.
MOMENTS = {
    "kill": ("committing", "restoring", "committed", "writing", None),
    "pause": ("writing", "restoring", "committing", "committed", None),
    "stop": ("putting", None),
    "kill-broker": (None, "committing", "writing"),
}


class Aim:
    """Governs the workers that the installation starts from now on. It skips each kind's first `skip` moments."""

    def __init__(self, installation, skip):
        self._folder = installation.folder / "probes"
        self._folder.mkdir()
        (self._folder / "notes").touch()
        installation.env[FOLDER_VARIABLE] = str(self._folder)
        self._moments = {
            kind: itertools.islice(itertools.cycle(moments), skip, None) for kind, moments in MOMENTS.items()
        }
        self._hits = Counter()

    async def reach(self, scene, fault):
        """Returns the worker that has reached the fault's moment and its partition, or Nones if it is not aimed."""
        scene.index_crawls.hurry()
        if not (moment := next(self._moments[fault.kind])):
            return None, None
        (self._folder / moment).touch()
        if moment == "restoring":  # One more worker, with nothing on disk, is sure to have records to load.
            scene.fleet.start(lambda stores: [path.unlink() for path in stores])
        await until(partial(self._is_claimed, moment, scene.index_crawls), f"the documents agent to be {moment}")
        (claim,) = self._folder.glob(f"{moment}.*")
        fault.at, fault.detail = claim.stat().st_ctime, f"while {moment}"
        claim.unlink()
        self._hits[f"{fault.kind} while {moment}"] += 1
        _, pid, partition = claim.name.split(".")
        return next(worker for worker in scene.fleet.live if worker.pid == int(pid)), partition

    def _is_claimed(self, moment, index_crawls):
        index_crawls.hurry()
        return not (self._folder / moment).exists()

    async def wait_for_next_owner(self, frozen, partition):
        def owner():
            return next(pid for pid, *note in reversed(self._notes()) if note == [partition, "opened"])

        await until(lambda: owner() != str(frozen.pid), "a frozen worker's documents to move")
        self._hits["frozen owners woken after their partition had moved"] += 1

    @property
    def hits(self):
        return self._hits + Counter(what for *_, what in self._notes() if what != "opened")

    def _notes(self):
        return [line.split(" ", 2) for line in (self._folder / "notes").read_text().splitlines()]
