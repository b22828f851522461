"""The wall clock of child processes, which a test can step. Their monotonic and boot clocks do not step."""

import os
import struct
from pathlib import Path


class WallClock:
    """Governs the commands that the installation starts from now on."""

    def __init__(self, installation):
        self._path = installation.folder / "clock-offset"
        self._path.write_bytes(struct.pack("d", 0))
        paths = [str(Path(__file__).with_name("stepped_clock")), installation.env.get("PYTHONPATH")]
        installation.env |= {"CLOCK_OFFSET_FILE": str(self._path), "PYTHONPATH": os.pathsep.join(filter(None, paths))}

    def set_offset(self, seconds):
        """Puts the clock that far ahead of the real time, in all the processes at once."""
        with self._path.open("r+b") as file:
            file.write(struct.pack("d", seconds))
