"""One turn of a login's order: the request to make, and what of its answer is recorded."""

from msgspec.structs import replace

from crawlpipe.agents.classify.on_response import LOGIN_ANSWER
from crawlpipe.agents.fetch.login_steps import NEXT_STEP, LoginSteps
from crawlpipe.agents.fetch.sessions import Sessions, with_cookies_of
from crawlpipe.model.exchanges import Exchange
from crawlpipe.model.groups import Group
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.posts import FORM_TYPE, Post
from crawlpipe.model.reasons import default_group
from crawlpipe.model.responses import ChainOutcome, Response
from crawlpipe.model.sessions import LOGIN_PROCESSOR, LoginFailure, up_to_query
from crawlpipe.model.settings import CrawlSettings
from crawlpipe.model.turns import Turn
from crawlpipe.model.worker_settings import LoginSettings
from crawlpipe.processors.chains import call_built_ins
from crawlpipe.processors.contexts import ResponseContext

_RECORDED_HEADERS = ("content-type", "date", "retry-after")  # Others may hold the password, as `Location` can.
_AFTER_OTHER_CRAWL = Outcome(
    NEXT_STEP.reason, Group.RETRY_LATER, "Another crawl is trying the password.", retry_after=1
)
_PASSWORD_IN_COOKIE = "The site puts the password into a cookie, and cookies are stored in Kafka."


class LoginTurn:
    """Call `begin`, make the request for `turn` unless that stops it, and then call `conclude`."""

    def __init__(self, turn: Turn, sessions: Sessions, now: float) -> None:
        assert turn.session and turn.login
        self._turn, self._stored, self._now, origin = turn, turn.session, now, turn.session.origin
        self._settings, self._memory = sessions.logins.get(origin), sessions.memories[origin]
        self.steps = LoginSteps(turn.login, self._settings or LoginSettings(), origin)
        self._session = turn.session
        if self.steps.sends_form and not self._memory.has_fresh_form(turn.order.id, now):
            self._start_again()
        step = self.steps.step
        post = Post(FORM_TYPE, "") if self.steps.sends_form else None  # No order holds the real body.
        self.turn = replace(
            turn, order=replace(turn.order, url=step.url, via=step.referer, post=post), session=self._session
        )

    def begin(self) -> ChainOutcome | None:
        """Returns why this worker must not make the request now."""
        id, memory = self._turn.order.id, self._memory
        if self._settings is None:  # A worker that has them need not wait before it tries.
            self.steps.login = replace(self.steps.login, fingerprint="")
            return _stop(
                "login_failed", f"The worker that has the host lacks credentials[{self._stored.origin}].login."
            )
        if memory.refusal:
            return _stop(memory.refusal.reason, memory.refusal.detail)
        if self.steps.sends_form and memory.must_wait(id, self._now):
            return ChainOutcome(_AFTER_OTHER_CRAWL, LOGIN_PROCESSOR)
        if self.steps.sends_form:
            memory.sending(id, self._now, self._turn.delay)
        return None

    def conclude(self, response: Response, body: bytes, settings: CrawlSettings) -> Response:
        """Returns the response to record: with the outcome and the session's change, and with no body."""
        exchange, stop = response.exchange, response.stop
        self._session = with_cookies_of(self._session, exchange)
        if any(self.steps.holds_password(cookie.value) for cookie in self._session.cookies):
            stop, self._session = _stop("login_failed", _PASSWORD_IN_COOKIE), self._stored
        elif exchange:
            stop = self._judge(ResponseContext(response, exchange, settings, body))
        self._remember(response, stop.outcome if stop else None)
        change = replace(self._stored.change_to(self._session.cookies), login=self.steps.login)
        shown, recorded = replace(self.turn.order, url=self._shown_url, via=None), exchange and self._recorded(exchange)
        return Response(self._turn, response.at, recorded, stop, revisit=shown, session=change)

    def _judge(self, answer: ResponseContext) -> ChainOutcome | None:
        """Returns None for a fault or a status such as 503, which is classified and retried like any other."""
        if answer.exchange.fault or not default_group(f"http_{answer.status}").final:
            if self.steps.sends_form:
                self._start_again()
            return None

        def login(context: ResponseContext) -> Outcome:
            return self.steps.judge(context)

        return call_built_ins([*LOGIN_ANSWER, login], answer)

    def _start_again(self) -> None:
        """Fetches the form anew, with no cookies: the site may have taken the last one, and would then show none."""
        self.steps.start_again()
        self._session = replace(self._session, cookies=())

    def _remember(self, response: Response, outcome: Outcome | None) -> None:
        id, step = self._turn.order.id, self.steps.login.step
        if outcome and outcome.reason == "login_refused":
            self._memory.refusal = LoginFailure(outcome.reason, outcome.detail or "", response.at)
        if outcome is NEXT_STEP and step and step.form is not None:
            self._memory.got_form(id, response.at, self._turn.delay)
        if (outcome and outcome is not NEXT_STEP) or not (step and step.passwords):
            self._memory.judged(id)

    def _recorded(self, exchange: Exchange) -> Exchange:
        headers = [header for header in exchange.headers if header[0].lower() in _RECORDED_HEADERS]
        return replace(exchange, url=self._shown_url, headers=headers, request_headers=(), unread=True)

    @property
    def _shown_url(self) -> str:
        """The URL without what the site has added, which may be a ticket or a session id."""
        url = self.turn.order.url
        return url if url == self._turn.order.url else up_to_query(url)


def _stop(reason: str, detail: str) -> ChainOutcome:
    return ChainOutcome(Outcome(reason, detail=detail), LOGIN_PROCESSOR)
