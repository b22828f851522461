"""Formats text, counts and durations for people."""

import re

# Control characters, line and paragraph separators, bidirectional overrides, and lone surrogates.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_controls(text: object) -> str:
    """Returns one line that is safe for a terminal. The escapes are JSON's, so a line of JSON keeps its meaning."""
    return _CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", str(text))


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def format_duration(seconds: float) -> str:
    for unit, length in (("d", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{round(seconds, 2):g} s"


def whole_seconds(seconds: float) -> str:
    """Formats a wait that is still running."""
    return format_duration(max(1, round(seconds)))
