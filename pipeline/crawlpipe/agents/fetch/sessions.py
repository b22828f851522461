"""Which session a turn has, and which cookies it sends and keeps."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from crawlpipe.agents.fetch.login_memory import LoginMemory
from crawlpipe.model.cookies import Cookie
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.orders import Purpose
from crawlpipe.model.sessions import WHOLE_HOST, Login, Session, SessionChange
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.model.worker_settings import Credentials, LoginSettings
from crawlpipe.parsing.headers.cookies import update_jar


class Sessions:
    """A worker's logins, by origin."""

    def __init__(self, credentials: Mapping[str, Credentials]) -> None:
        self.logins = {origin: own.login for origin, own in credentials.items() if own.login}
        self.memories: defaultdict[str, LoginMemory] = defaultdict(LoginMemory)
        self._fingerprints = {origin: _fingerprint(origin, login) for origin, login in self.logins.items()}

    def of(self, turn: Turn, settings: CrawlSettings) -> Session | None:
        """Returns the session that applies. A worker that lacks the password still uses a login that it inherits."""
        order, stored = turn.order, turn.session
        if order.shared or order.is_third_party or not order.host:
            return None
        origin = order.session_origin
        own = stored if stored and stored.origin == origin else None
        if origin in self.logins:
            return replace(own or Session(origin), login=self._as_configured(origin, own.login if own else None))
        if own and own.login and own.login.failure and own.login.fingerprint:
            detail = f"{own.login.failure.detail} The worker that has the host now lacks credentials[{origin}].login."
            return replace(own, login=replace(own.login, failure=replace(own.login.failure, detail=detail)))
        if own is None and order.purpose is Purpose.LOGIN:
            return Session(origin, login=Login(order.url))
        return own or ((stored or Session(WHOLE_HOST)) if settings.fetch.cookies == "crawl" else None)

    def _as_configured(self, origin: str, stored: Login | None) -> Login:
        """Returns the login under this worker's settings. What has failed under others may be tried again."""
        given, fingerprint = self.logins[origin], self._fingerprints[origin]
        login = stored or Login(given.url)
        if login.fingerprint != fingerprint:
            public = tuple(given.fields), given.expect, fingerprint
            login = Login(given.url, *public, number=login.number, active=login.active)
        return login if login.active else replace(login, failure=self.memories[origin].refusal or login.failure)


def cookies_to_send(turn: Turn) -> tuple[Cookie, ...]:
    """Returns the session's cookies and those of the redirect series.

    The session's are the later, unless several connections let a revisit overtake the verdict on its redirect.
    """
    series = turn.order.cookies
    if turn.session is None or not series:
        return turn.session.cookies if turn.session else series
    kept = turn.session.cookies
    in_order = (*kept, *series) if turn.connections > 1 and not turn.number else (*series, *kept)
    return tuple({cookie.key: cookie for cookie in in_order}.values())


def with_cookies_of(session: Session, exchange: Exchange | None) -> Session:
    if exchange is None or not (lines := exchange.values("set-cookie")):
        return session
    return replace(session, cookies=update_jar(session.cookies, lines, exchange.url, exchange.ended))


def cookie_change(before: Session, after: Session) -> SessionChange | None:
    return None if after.cookies == before.cookies else before.change_to(after.cookies)


def _fingerprint(origin: str, login: LoginSettings) -> str:
    """Returns 16 bits of a slow hash: enough to notice a change, while countless passwords fit them."""
    settings = msgspec.json.encode(login, enc_hook=str, order="sorted")
    return hashlib.scrypt(settings, salt=origin.encode(), n=2**14, r=8, p=1, dklen=2).hex()
