"""What a worker remembers of its logins, over all crawls. None of it is stored."""

import math

from crawlpipe.model.sessions import LoginFailure

FORM_SECONDS = 600.0  # Beyond the host's delay: how long a form's token is trusted, and an answer is waited for.


class LoginMemory:
    """For one origin. Logins go by their orders' ids."""

    def __init__(self) -> None:
        self.refusal: LoginFailure | None = None  # So that no other crawl tries the password either.
        self._forms: dict[str, float] = {}  # Those that were fetched and not yet sent, with when they go stale.
        self._unjudged = "", -math.inf  # The login that has sent the password, and until when others wait for it.

    def got_form(self, id: str, now: float, delay: float) -> None:
        self._forms = {other: stale for other, stale in self._forms.items() if stale > now}
        self._forms[id] = now + delay + FORM_SECONDS

    def has_fresh_form(self, id: str, now: float) -> bool:
        """Whether this worker has fetched it lately. A spent or stale token would pass for a wrong password."""
        return self._forms.get(id, -math.inf) > now

    def must_wait(self, id: str, now: float) -> bool:
        """Whether another crawl has sent the password, and does not know yet if it was right."""
        return self._unjudged[0] != id and self._unjudged[1] > now

    def sending(self, id: str, now: float, delay: float) -> None:
        del self._forms[id]
        self._unjudged = id, now + delay + FORM_SECONDS

    def judged(self, id: str) -> None:
        if self._unjudged[0] == id:
            self._unjudged = "", -math.inf
