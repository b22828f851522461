"""What a verdict changes in its turn's session."""

from msgspec.structs import replace

from crawlpipe.agents.disposition.decision import Decision
from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Purpose
from crawlpipe.model.responses import Response
from crawlpipe.model.sessions import LOGIN_FAILURES, Login, LoginFailure, SessionChange


def session_change(response: Response, decision: Decision) -> SessionChange | None:
    """Returns the response's own change, with what its group means for the login."""
    session, change, order = response.turn.session, response.session, response.order
    if session is None or (login := session.login) is None:
        return change
    group, reason, prerequisite = decision.group, decision.reason, decision.prerequisite
    if order.purpose is Purpose.LOGIN:
        assert change and change.login
        at = max(response.at, decision.hold_until) - response.clock_offset  # No waiter has a turn before then.
        return replace(change, login=_ended(change.login, reason, decision.detail, at)) if group.final else change
    base = change or SessionChange(session.origin, login.number)
    if response.requested and prerequisite and prerequisite.purpose is Purpose.LOGIN:
        return replace(base, refused=order.id)
    if (login.fruitless or login.asked_by) and (group is Group.SUCCESSFUL or reason == "not_modified"):
        return replace(base, served=True)
    return change


def _ended(login: Login, reason: str, detail: str | None, at: float) -> Login:
    """Counts the login, however it has ended. Its waiters would otherwise ask for the same one for ever."""
    if reason == "logged_in":
        failure = None
    elif reason in LOGIN_FAILURES:
        failure = LoginFailure(reason, detail or "", at)
    else:
        failure = LoginFailure("login_failed", f"The login ended as {reason}. {detail or ''}".strip(), at)
    asked_by = None if failure else login.asked_by
    return replace(
        login, number=login.number + 1, at=at, active=not failure, failure=failure, step=None, asked_by=asked_by
    )
