"""A site with a login form, for `memory.World`."""

from urllib.parse import parse_qsl

from tests.support.memory import Answer, World, moved, page

SITE = "http://a.example"
LOGIN = f"{SITE}/login"
PASSWORD = "correct horse"
FORM = """<form method=post action=/session><input type=hidden name=token value=t0k><input name=user value=typed>
<input type=password name=pass><input type=checkbox name=remember><button name=go value=in>Log in</button></form>"""


def credentials(password=PASSWORD, origin=SITE, **more):
    given = {"url": LOGIN, "fields.user": "alice", "fields.pass": password} | more
    return [f"credentials[{origin}].login.{key}={value}" for key, value in given.items()]


class Members:
    """Pages /0, /1 and so on, which all link to each other. `refusal` is what a stranger gets for them."""

    def __init__(self, pages=4, refusal=None, ends_after=()):
        self.refusal, self._ends_after = refusal or moved(302, "/login?next=/0"), ends_after
        self.forms, self.served, self._session = [], [], None
        self.web = {LOGIN: page(head=FORM), f"{SITE}/session": self.check, f"{SITE}/home": page()}
        self.urls = [f"{SITE}/{n}" for n in range(pages)]
        self.web |= {url: self.private(url, page(*self.urls)) for url in self.urls}

    def world(self, *settings, login=None, **options):
        return World(self.web, *(credentials() if login is None else login), *settings, **options).seed(self.urls[0])

    def check(self, asked):
        self.forms.append(parse_qsl(asked.content.decode()))
        if dict(self.forms[-1]).get("pass") != PASSWORD:
            return page(head=FORM)
        self._session = f"sid=secret{len(self.forms)}"
        return moved(303, "/home", ("Set-Cookie", self._session))

    def private(self, url, answer):
        def serve(asked):
            if self._session not in asked.get("Cookie", "").split("; "):
                return self.refusal
            self.served.append(url)
            self._session = None if len(self.served) in self._ends_after else self._session
            return answer

        return serve


UNAUTHORIZED = Answer(401)
