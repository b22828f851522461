"""The order that logs in, and what a verdict changes in its session."""

from msgspec.structs import replace

from crawlpipe.model.groups import Group
from crawlpipe.model.orders import Lineage, Order, Purpose, Role, derive_id
from crawlpipe.model.responses import Response
from crawlpipe.model.sessions import LOGIN_FAILURES, Login, LoginFailure, SessionChange


def login_order(response: Response) -> Order:
    """Returns the login after the one that the turn had. If that is over already, the page need not wait."""
    waiter, session = response.order, response.turn.session
    assert session and session.login
    id = derive_id(waiter.crawl_id, "login", session.origin, session.login.number + 1)
    order = waiter.child(id, session.login.url, waiter.host, Role.PREREQUISITE, waiter.priority, 0)
    return replace(
        order, lineage=Lineage(waiter.lineage.seed), purpose=Purpose.LOGIN, via=None, login_origin=session.origin
    )


def session_change(
    response: Response, group: Group, reason: str, detail: str | None, prerequisite: Order | None, hold_until: float
) -> SessionChange | None:
    """Returns the response's own change, with what its group means for the login."""
    session, change, order = response.turn.session, response.session, response.order
    if session is None or (login := session.login) is None:
        return change
    if order.purpose is Purpose.LOGIN:
        assert change and change.login
        at = max(response.at, hold_until) - response.clock_offset  # No waiter has a turn before then.
        return replace(change, login=_ended(change.login, reason, detail, at)) if group.final else change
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
