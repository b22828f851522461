"""Tells a page that was refused for want of a login, and whether to log in again for it."""

from crawlpipe.model.groups import Group
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.responses import ChainOutcome
from crawlpipe.model.sessions import LOGIN_PROCESSOR, Login
from crawlpipe.parsing.body.charsets import is_html
from crawlpipe.parsing.headers.location import parse_location
from crawlpipe.parsing.html.login_forms import find_login_form, has_password_field
from crawlpipe.processors.contexts import ResponseContext

MAX_LOGIN_CHARACTERS = 1000  # Of main text. A page with more only has a login box beside its content.
MAX_FRUITLESS_LOGINS = 3
FRUITLESS_SECONDS = 3600.0  # After this long, one more may be tried.


def login(context: ResponseContext) -> Outcome | None:
    """Parks a refused page until a new login has ended, or fails it if that is of no use."""
    state = context.login
    if state is None or context.status >= 500:
        return None
    redirects = _redirects_to_login(context, state)
    if not (why := "it redirects to the login" if redirects else _why_refused(context, state)):
        return None
    is_ordinary = redirects and state.url_is_page and state.asked_by == context.order.id
    return None if is_ordinary else _after_refusal(context, state, why)


def with_own_refusal(context: ResponseContext, stop: ChainOutcome | None) -> ChainOutcome | None:
    """Takes a processor's `login_needed` for a refusal, if the origin has a login and it names no prerequisite."""
    if not (stop and context.login and stop.outcome.reason == "login_needed") or stop.outcome.prerequisite:
        return stop
    return ChainOutcome(
        _after_refusal(context, context.login, f"a login is asked for by {stop.processor}"), LOGIN_PROCESSOR
    )


def looks_like_login(context: ResponseContext) -> bool:
    """Whether the page has a password field and little text, as when a site with no configured login asks for one."""
    is_short = context.main_text is not None and len(context.main_text) < MAX_LOGIN_CHARACTERS  # A 404 has none.
    return is_short and is_html(context.content_type) and has_password_field(context.text)


def _after_refusal(context: ResponseContext, state: Login, why: str) -> Outcome:
    if state.asked_by == context.order.id:
        return Outcome("login_refused", detail=f"Even after a fresh login, {why}.")
    if state.fruitless >= MAX_FRUITLESS_LOGINS and context.exchange.ended < state.at + FRUITLESS_SECONDS:
        return Outcome("login_refused", detail=f"{state.fruitless} logins in a row have gained no page, and {why}.")
    return Outcome(
        "login_needed", Group.RETRY_AFTER_PREREQUISITE, f"{why[0].upper()}{why[1:]}.", prerequisite=state.url
    )


def _redirects_to_login(context: ResponseContext, state: Login) -> bool:
    if 300 <= context.status < 400:
        target = parse_location(context.exchange.values("location"), context.url)
    else:
        target = context.refresh_url
    return target is not None and state.is_at(target) and not state.is_own_page(context.url)


def _why_refused(context: ResponseContext, state: Login) -> str | None:
    if context.status == 401:
        return "the server answers 401"
    if not is_html(context.content_type) or state.is_own_page(context.url):
        return None
    form = find_login_form(context.markup, context.url, "utf-8", state.field_names)
    if form is None or not set(state.field_names) <= set(form.names) or state.is_shown_by(context.text):
        return None
    return "it holds the login form"
