"""Reads the broker's state from its log."""

import re
from pathlib import Path

_EXCEPTION = re.compile(r"^(?:Caused by: )?(?:[\w$]+\.)+[\w$]*(?:Exception|Error): (.+)", re.MULTILINE)
# What the launcher prints after the real cause, and what is printed at every start.
_NOISE = re.compile(r"Could not create the Java Virtual Machine|Program will exit|could not find a logging provider")


class BrokerLog:
    """What the log says at one moment. It says nothing if the file cannot be read."""

    def __init__(self, path: Path) -> None:
        try:
            self.text = path.read_text(encoding="utf-8", errors="replace")
        except OSError:
            self.text = ""
        # Whether it serves. An open port could be another broker's, and this works with TLS and SASL too.
        self.ready = "Kafka Server started" in self.text
        self.controller_active = "Performing controller activation" in self.text
        self.fenced_a_broker = "Fencing broker" in self.text
        self.disk_full = "No space left on device" in self.text or "Disk quota exceeded" in self.text
        self.jvm_crashed = "A fatal error has been detected by the Java Runtime" in self.text

    @property
    def last_error(self) -> str:
        """The message of the last exception, which is the innermost cause; or else the last informative line."""
        lines = [line for line in self.text.splitlines() if line.strip() and not _NOISE.search(line)]
        return str((_EXCEPTION.findall(self.text) or lines or [""])[-1]).strip(" .")
