"""Takes a login one request further. It runs where the password is, and lets nothing of that reach Kafka."""

from urllib.parse import unquote

from msgspec.structs import replace

from crawlpipe.model.encodings import encode_form
from crawlpipe.model.exchanges import METHOD_KEEPING_STATUSES, REDIRECT_STATUSES
from crawlpipe.model.groups import Group
from crawlpipe.model.outcomes import Outcome
from crawlpipe.model.sessions import Login, LoginStep, without_return_address
from crawlpipe.model.urls import host_of, origin_of
from crawlpipe.model.worker_settings import LoginSettings
from crawlpipe.parsing.headers.location import parse_location
from crawlpipe.parsing.html.login_forms import LoginForm, find_login_form
from crawlpipe.processors.contexts import ResponseContext

MAX_LOGIN_STEPS = 12
MAX_FORM_CHARACTERS = 200_000  # Of its own fields, which are stored between two steps.
MIN_TELLING_LENGTH = 6  # A shorter password may be in a cookie or a URL by chance.

LOGGED_IN = Outcome("logged_in", Group.DISREGARD)
NEXT_STEP = Outcome("login_step", Group.RETRY_IMMEDIATELY)


class LoginSteps:
    """One step. `judge` changes `login` to what is to be stored."""

    def __init__(self, login: Login, settings: LoginSettings, origin: str) -> None:
        self._fields, self._key = settings.fields, f"credentials[{origin}].login"
        self.login = replace(login, failure=None)
        self.step = login.step or LoginStep(login.url)

    @property
    def sends_form(self) -> bool:
        return self.step.form is not None

    @property
    def content(self) -> bytes | None:
        """What to POST, if it is time for that."""
        if self.step.form is None:
            return None
        return encode_form([*self.step.form, *self._fields.items()], self.step.encoding).encode()

    def start_again(self) -> None:
        """Goes back to the first request. The count of steps goes on."""
        self.step = LoginStep(self.login.url, self.step.number)
        self.login = replace(self.login, step=self.step)

    def judge(self, answer: ResponseContext) -> Outcome:
        if self.sends_form and answer.status not in METHOD_KEEPING_STATUSES:
            self.login = replace(self.login, fruitless=self.login.fruitless + 1)
        if answer.status in REDIRECT_STATUSES:
            return self._follow(answer, parse_location(answer.exchange.values("location"), answer.url))
        if answer.refresh_url and answer.status < 300:
            return self._follow(answer, answer.refresh_url)
        form = find_login_form(answer.markup, answer.url, answer.charset or "utf-8", self._fields)
        outcome = self._after_password(answer, form) if self.step.passwords else self._before_password(answer, form)
        if outcome is LOGGED_IN and form is None and not self.sends_form and self.login.is_at(answer.url):
            self.login = replace(self.login, url_is_page=True)
        return outcome

    def _follow(self, answer: ResponseContext, target: str | None) -> Outcome:
        step = self.step
        sends_again = self.sends_form and answer.status in METHOD_KEEPING_STATUSES
        if target is None or host_of(target) != answer.order.host:
            if step.passwords and not (sends_again or self.login.expect):
                return LOGGED_IN
            where = origin_of(target) if target else "no usable URL"
            return _failed(f"The login redirects to {where}, and must stay on {answer.order.host}.")
        if self.holds_password(target := self._without_password(target)):
            return _failed("The site puts the password into a URL, and URLs are stored in Kafka.")
        return self._send(replace(step, url=target)) if sends_again else self._go(replace(step, url=target, form=None))

    def _before_password(self, answer: ResponseContext, form: LoginForm | None) -> Outcome:
        missing = [name for name in self._fields if form is None or name not in form.names]
        if missing and self.login.asked_by and answer.status < 300:  # A page was refused, but the session lasts.
            return LOGGED_IN
        if form is None:
            return _failed(f"The login page answered {answer.status}, and has no form with a password field.")
        if missing:
            return _failed(f"The login form has no field {_quoted(missing)}. Its fields are {_quoted(form.names)}.")
        if not (passwords := tuple(name for name in form.passwords if name in self._fields)):
            return _failed(f"{self._key}.fields lacks the form's password field, {_quoted(form.passwords)}.")
        own = tuple((name, value) for name, value in form.defaults if name not in self._fields)
        if sum(len(name) + len(value) for name, value in own) > MAX_FORM_CHARACTERS:
            return _failed(f"The login form's own fields have more than {MAX_FORM_CHARACTERS} characters.")
        if not self.login.is_at(answer.url):
            self.login = replace(self.login, form_url=without_return_address(answer.url))
        return self._send(LoginStep(form.action or "", self.step.number, answer.url, own, form.encoding, passwords))

    def _after_password(self, answer: ResponseContext, form: LoginForm | None) -> Outcome:
        expect, status = self.login.expect, answer.status
        if self.login.is_shown_by(answer.text):
            return LOGGED_IN
        if form and set(form.passwords) & set(self.step.passwords):  # Not a form to change it, as on a profile page.
            return _refused(
                f"The site refused the password in {self._key}: its answer, a {status}, asks for one again."
            )
        if status == 401 or (status >= 400 and self.sends_form):
            return _refused(f"The site answered {status} to the form that {self._key} filled in.")
        if expect:
            return _refused(f"The answer to the login lacks {expect!r}, the text in {self._key}.expect.")
        return LOGGED_IN

    def _send(self, step: LoginStep) -> Outcome:
        if (origin := origin_of(step.url)) != origin_of(self.login.url):
            where = origin or "no http(s) URL"
            return _failed(
                f"The login form goes to {where}, and a password is sent only to the origin of {self._key}.url."
            )
        return self._go(step)

    def _go(self, step: LoginStep) -> Outcome:
        if step.number + 1 >= MAX_LOGIN_STEPS:
            ended = _refused if self.step.passwords else _failed
            return ended(f"The login had not ended after {MAX_LOGIN_STEPS} requests.")
        self.login = replace(self.login, step=replace(step, number=step.number + 1))
        return NEXT_STEP

    def _without_password(self, url: str) -> str:
        """Drops a parameter in which the site repeats the password."""
        path, mark, query = url.partition("?")
        others = (each for each in query.split("&") if unquote(each.partition("=")[0]) not in self.step.passwords)
        return path + mark + "&".join(each for each in others if not self.holds_password(each))

    def holds_password(self, text: str) -> bool:
        passwords = [self._fields[name] for name in self.step.passwords if name in self._fields]
        others = [value for name, value in self._fields.items() if name not in self.step.passwords]
        telling = [each for each in passwords if len(each) >= MIN_TELLING_LENGTH and each not in others]
        plain = unquote(unquote(text))  # A return address is escaped twice, and a space may be a plus.
        return any(each in text or each.replace("+", " ") in plain.replace("+", " ") for each in telling)


def _failed(detail: str) -> Outcome:
    return Outcome("login_failed", detail=detail)


def _refused(detail: str) -> Outcome:
    return Outcome("login_refused", detail=f"{detail} That password is not sent again.")


def _quoted(names: list[str]) -> str:
    return ", ".join(f"{name!r:.80}" for name in names[:20]) or "which has no name"
