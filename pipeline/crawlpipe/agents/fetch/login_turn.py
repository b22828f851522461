"""One turn of a login's order: the request to make, and what of its answer is recorded."""

from msgspec.structs import replace

from crawlpipe.agents.classify.on_response import LOGIN_ANSWER
from crawlpipe.agents.fetch.login_steps import LoginSteps
from crawlpipe.agents.fetch.sessions import Sessions, with_cookies_of
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.posts import FORM_TYPE, Post
from crawlpipe.model.reasons import default_group
from crawlpipe.model.responses import ChainOutcome, Response
from crawlpipe.model.sessions import LOGIN_PROCESSOR, LoginFailure, without_parameters
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.model.worker_settings import LoginSettings
from crawlpipe.processors.chains import call_built_ins
from crawlpipe.processors.contexts import ResponseContext

_RECORDED_HEADERS = ("content-type", "date", "retry-after")  # Others may hold the password, as `Location` can.
_PASSWORD_IN_COOKIE = "The site puts the password into a cookie, and cookies are stored in Kafka."


class LoginTurn:
    def __init__(self, turn: Turn, sessions: Sessions) -> None:
        assert turn.session and turn.login
        self._turn, self._session, self._sessions, origin = turn, turn.session, sessions, turn.session.origin
        self.steps = LoginSteps(turn.login, sessions.logins.get(origin, LoginSettings()), origin)
        step = self.steps.step
        post = None if step.form is None else Post(FORM_TYPE, "")  # No order holds the real body.
        self.order = replace(turn.order, url=step.url, via=step.referer, post=post)

    def obstacle(self) -> ChainOutcome | None:
        """Returns why this worker must not go on with the login."""
        origin = self._session.origin
        if origin not in self._sessions.logins:
            return _stop("login_failed", f"The worker that has the host lacks credentials[{origin}].login.")
        refusal = self._sessions.refusals.get(origin)
        return _stop(refusal.reason, refusal.detail) if refusal else None

    def conclude(self, response: Response, body: bytes, settings: CrawlSettings) -> Response:
        """Returns the response to record: with the outcome and the session's change, and with no body."""
        exchange, stop = response.exchange, response.stop
        cookies = with_cookies_of(self._session, exchange).cookies
        if any(self.steps.holds_password(cookie.value) for cookie in cookies):
            stop, cookies = _stop("login_failed", _PASSWORD_IN_COOKIE), ()
        elif exchange:
            stop = self._judge(ResponseContext(response, exchange, settings, body))
        if stop and stop.outcome.reason == "login_refused":
            refusal = LoginFailure(stop.outcome.reason, stop.outcome.detail or "", response.at)
            self._sessions.refusals[self._session.origin] = refusal
        change = replace(self._session.change_to(cookies), login=self.steps.login)
        shown, recorded = replace(self.order, url=self._shown_url, via=None), exchange and self._recorded(exchange)
        return Response(self._turn, response.at, recorded, stop, revisit=shown, session=change)

    def _judge(self, answer: ResponseContext) -> ChainOutcome | None:
        """Returns None for a fault or a status such as 503, which is classified and retried like any other."""
        if answer.exchange.fault or not default_group(f"http_{answer.status}").final:
            self.steps.start_again()
            return None

        def login(context: ResponseContext) -> Outcome:
            return self.steps.judge(context)

        return call_built_ins([*LOGIN_ANSWER, login], answer)

    def _recorded(self, exchange: Exchange) -> Exchange:
        headers = [header for header in exchange.headers if header[0].lower() in _RECORDED_HEADERS]
        return replace(exchange, url=self._shown_url, headers=headers, request_headers=(), unread=True)

    @property
    def _shown_url(self) -> str:
        """The URL without what the site has added, which may be a ticket or a session id."""
        url = self.order.url
        return url if url == self._turn.order.url else without_parameters(url)


def _stop(reason: str, detail: str) -> ChainOutcome:
    return ChainOutcome(Outcome(reason, detail=detail), LOGIN_PROCESSOR)
