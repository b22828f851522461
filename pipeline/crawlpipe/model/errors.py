"""Errors that a user can fix."""

EXIT_USAGE = 2  # The exit code for a UsageError.


class CrawlpipeError(Exception):
    """The work could not be done. The message is one sentence that names the cause."""


class UsageError(CrawlpipeError):
    """A setting, an argument or a file is wrong."""
