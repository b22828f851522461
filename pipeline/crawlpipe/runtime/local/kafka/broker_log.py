"""What the broker's log says of its state."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

_EXCEPTION = re.compile(r"^(?:Caused by: )?(?:[\w$]+\.)+[\w$]*(?:Exception|Error): (.+)", re.MULTILINE)
# What the launcher prints after the real cause, and what is printed at every start.
_NOISE = re.compile(r"Could not create the Java Virtual Machine|Program will exit|could not find a logging provider")


@dataclass(frozen=True, slots=True)
class BrokerLog:
    text: str

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls(path.read_text(encoding="utf-8", errors="replace"))
        except OSError:
            return cls("")

    @property
    def ready(self) -> bool:
        """Unlike an open port, this shows that it is this broker that serves, and holds for TLS and SASL too."""
        return "Kafka Server started" in self.text

    @property
    def controlling(self) -> bool:
        return "Performing controller activation" in self.text

    @property
    def fencing(self) -> bool:
        return "Fencing broker" in self.text

    @property
    def disk_full(self) -> bool:
        return "No space left on device" in self.text or "Disk quota exceeded" in self.text

    @property
    def jvm_crashed(self) -> bool:
        return "A fatal error has been detected by the Java Runtime" in self.text

    @property
    def last_error(self) -> str:
        """The message of the last exception, which is the innermost cause; or else the last line that says anything."""
        lines = [line for line in self.text.splitlines() if line.strip() and not _NOISE.search(line)]
        return str((_EXCEPTION.findall(self.text) or lines or [""])[-1]).strip(" .")
