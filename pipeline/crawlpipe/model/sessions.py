"""A session: the cookies that a crawl keeps, and its login. It is stored with the crawl's queue on the host.

A turn brings a copy, and its verdict the changes. So a session moves with its host, and survives a crash.
"""

import re
from html import unescape
from urllib.parse import parse_qsl

from msgspec import Struct
from msgspec.structs import replace

from crawlpipe.model.cookies import Cookie
from crawlpipe.model.urls import origin_of

LOGIN_PROCESSOR = "login"  # The name of the built-in ones. A user's has its module in it.
LOGIN_FAILURES = ("login_refused", "login_failed")
WHOLE_HOST = ""  # In place of an origin, for the session that `fetch.cookies` keeps.

_RETURN_ADDRESS = re.compile(
    r"(?:next|back|continue|dest|goto|re(?:turn|dir|f))[^=]*=|[^=]*=(?:/|%2f|http)", re.IGNORECASE
)
_SAYS_LOGIN = re.compile(r"(?:log|sign)[-_]?[io]n", re.IGNORECASE)


class LoginStep(Struct, frozen=True, omit_defaults=True):
    """The next request of a login. It holds none of the configured values."""

    url: str
    number: int = 0
    referer: str | None = None
    form: tuple[tuple[str, str], ...] | None = None  # The form's own fields, if they are to be sent now.
    encoding: str = "utf-8"
    passwords: tuple[str, ...] = ()  # The names of the form's password fields, once it has been found.


class LoginFailure(Struct, frozen=True):
    reason: str
    detail: str
    at: float


class Login(Struct, frozen=True, omit_defaults=True):
    """A crawl's login to one origin, with the part of its settings that is no secret."""

    url: str
    field_names: tuple[str, ...] = ()
    expect: str | None = None
    fingerprint: str = ""  # Changes with the settings, and is too short to tell the password.
    number: int = 0  # Logins that have ended.
    at: float = 0.0  # When the last one did.
    active: bool = False
    failure: LoginFailure | None = None
    step: LoginStep | None = None  # Of the one under way.
    form_url: str | None = None  # Where the form was, if redirects led elsewhere.
    url_is_page: bool = False  # Once logged in, `url` shows a page of the site, as a home page does.
    fruitless: int = 0  # Times the form was sent since a page was last served.
    asked_by: str | None = None  # The id of the refused order that led to the last login, until a page is served.

    def is_at(self, url: str) -> bool:
        """Whether a URL is the login's, with any further parameters."""
        return any(_has_path_and_parameters(url, own) for own in (self.url, self.form_url) if own)

    def is_own_page(self, url: str) -> bool:
        """Whether a URL is the login page itself, which may show its form to anyone, and not a page like `/?p=7`."""
        own = (_split(without_return_address(each)) for each in (self.url, self.form_url) if each)
        return not self.url_is_page and _split(without_return_address(url)) in own

    def is_shown_by(self, markup: str) -> bool:
        """Whether a page has the text in `expect`, however its spaces and special characters are written."""
        expected = " ".join((self.expect or "").split())
        return bool(expected) and (expected in markup or expected in " ".join(unescape(markup).split()))


class SessionChange(Struct, frozen=True, omit_defaults=True):
    """What one turn has changed. Turns that overlap do not undo each other's changes."""

    origin: str
    login_number: int = 0  # As its turn had it.
    cookies: tuple[Cookie, ...] = ()
    removed: tuple[Cookie, ...] = ()
    login: Login | None = None  # Only from a login's own order.
    served: bool = False
    refused: str | None = None  # The id of the order.


class Session(Struct, frozen=True, omit_defaults=True):
    origin: str
    cookies: tuple[Cookie, ...] = ()
    login: Login | None = None

    def after(self, change: SessionChange) -> "Session":
        """Returns the changed session. A page's cookies do not count once the login that it had is over."""
        if change.login and change.login.failure:  # The next one starts afresh.
            return replace(self, cookies=(), login=change.login)
        if change.login or self.login is None:
            return replace(self, cookies=self._cookies_after(change), login=change.login)
        login = self.login
        if change.login_number != login.number:
            return self
        cookies = self._cookies_after(change) if login.active else self.cookies
        if change.served:
            login = replace(login, fruitless=0, asked_by=None if login.active else login.asked_by)
        if change.refused and login.active:
            login = replace(login, active=False, asked_by=change.refused)
        return replace(self, cookies=cookies, login=login)

    def _cookies_after(self, change: SessionChange) -> tuple[Cookie, ...]:
        removed = {cookie.key for cookie in change.removed}
        cookies = {cookie.key: cookie for cookie in (*self.cookies, *change.cookies) if cookie.key not in removed}
        return tuple(cookies.values())

    def change_to(self, cookies: tuple[Cookie, ...]) -> SessionChange:
        """Returns the change that gives it these cookies."""
        kept, old = {cookie.key for cookie in cookies}, set(self.cookies)
        removed = tuple(replace(cookie, value="") for cookie in self.cookies if cookie.key not in kept)
        added = tuple(cookie for cookie in cookies if cookie not in old)
        return SessionChange(self.origin, self.login.number if self.login else 0, added, removed)


def _has_path_and_parameters(url: str, other: str) -> bool:
    (path, parameters), (other_path, other_parameters) = _split(url), _split(other)
    return path == other_path and parameters >= other_parameters


def _split(url: str) -> tuple[str, set[tuple[str, str]]]:
    return up_to_query(url).rstrip("/"), set(parse_qsl(url.partition("?")[2], keep_blank_values=True))


def without_return_address(url: str) -> str:
    """Returns a login page's URL without the likes of `next=/private`. If its path says login, no parameter matters."""
    path, query = up_to_query(url), url.partition("?")[2]
    kept = [each for each in query.split("&") if each and not _RETURN_ADDRESS.match(each)]
    return f"{path}?{'&'.join(kept)}" if kept and not _SAYS_LOGIN.search(path[len(origin_of(path)) :]) else path


def up_to_query(url: str) -> str:
    """Returns the URL up to its query, or to a `;jsessionid=` and the like."""
    return url.partition("?")[0].partition(";")[0]
