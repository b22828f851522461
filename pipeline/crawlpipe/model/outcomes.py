"""What a processor says happened."""

import re

from msgspec import Struct
from msgspec.structs import force_setattr

from crawlpipe.model.groups import Group
from crawlpipe.model.messages import clip_text
from crawlpipe.model.traps import MAX_URL_LENGTH

MAX_WAIT_SECONDS = 10 * 365 * 86_400
_REASON = re.compile(r"[A-Za-z0-9_.-]{1,64}")


class Outcome(Struct, frozen=True, omit_defaults=True):
    """Ends a chain of processors.

    `group` defaults to the reason's built-in group, or else to failure. The crawl's `groups` setting beats both.
    `retry_after` replaces the back-off of a retry, and `hold_host` keeps every request from the host; both are seconds.
    `prerequisite` is a URL on the same host, to be visited before this order is tried again.
    """

    reason: str
    group: Group | None = None
    detail: str | None = None
    retry_after: float | None = None
    hold_host: float | None = None
    prerequisite: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.reason, str) or not _REASON.fullmatch(self.reason):
            raise ValueError(f"a reason is up to 64 letters, digits and any of _ . -, not {self.reason!r:.80}")
        if self.group is not None:
            force_setattr(self, "group", Group(self.group))
        if not all(wait is None or 0 <= wait <= MAX_WAIT_SECONDS for wait in (self.retry_after, self.hold_host)):
            raise ValueError("retry_after and hold_host are seconds, from zero to ten years")
        if not all(text is None or isinstance(text, str) for text in (self.detail, self.prerequisite)):
            raise TypeError("detail and prerequisite are strings")
        self._convert_to_builtins()

    def _convert_to_builtins(self) -> None:
        """Replaces subclasses of strings and numbers, such as NumPy's, which a message cannot carry."""
        if type(self.reason) is not str:
            force_setattr(self, "reason", clip_text(self.reason))
        if self.detail is not None:
            force_setattr(self, "detail", clip_text(self.detail))
        if self.prerequisite is not None:
            force_setattr(self, "prerequisite", clip_text(self.prerequisite, MAX_URL_LENGTH + 1))
        if self.retry_after is not None:
            force_setattr(self, "retry_after", float(self.retry_after))
        if self.hold_host is not None:
            force_setattr(self, "hold_host", float(self.hold_host))
