"""A partition's time, in which all its waits are stored. It is the time of day plus an offset that absorbs steps."""

UNTIL_CLEARED = 253_402_300_799.0  # The last second of the year 9999, since JSON has no infinity.


def shifted(time: float, seconds: float) -> float:
    """Returns a time moved by that many seconds. "Never set" and "until cleared" stay as they are."""
    return time + seconds if 0 < time < UNTIL_CLEARED else time
