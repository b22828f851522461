"""Logs in through a form, as a prerequisite of a site's pages.

    export LOGIN_URL=https://a.example/login LOGIN_USER=me LOGIN_PASSWORD=...
    crawlpipe crawl https://a.example/ --set processors=examples/login.py --set scope.deny=/logout

Secrets. Every response that crawlpipe fetches goes to Kafka, `Set-Cookie` included. So the processor makes the login
request itself, and the password and the cookie stay in this process. The value of a header that a processor adds is
not recorded. If the site repeats the cookie on its pages, though, that lands in the private topic `fetched`.

Several workers. One worker at a time fetches from a host, and `before_fetch` runs on that worker, so the session is
where it is needed. A worker that restarts or takes the host over has none, and logs in again. `on_response` may run on
any worker, so it cannot tell this one that a session has ended: set SESSION_SECONDS below the site's own limit.

The login request takes its turn on the host, but the delay, the proxy and the address guard do not apply to it.
"""

import os
import secrets
import time
from dataclasses import dataclass, field
from urllib.parse import urljoin

import aiohttp

from crawlpipe import Group, Outcome, Visit, before_fetch

LOGIN_URL = os.environ["LOGIN_URL"]
FORM = {"user": os.environ["LOGIN_USER"], "password": os.environ["LOGIN_PASSWORD"]}
SESSION_SECONDS = 900
SITE = urljoin(LOGIN_URL, "/")
PREREQUISITE_PREFIX = f"{SITE}?crawlpipe-login="  # Never requested. The site's robots.txt must allow it.


@dataclass
class Session:
    cookie: str = field(default="", repr=False)
    expires: float = 0.0
    refusal: Outcome | None = None
    # A crawl visits one prerequisite URL only once, so each login needs a URL of its own.
    prerequisite: str = field(default_factory=lambda: PREREQUISITE_PREFIX + secrets.token_hex(4))


session = Session()


@before_fetch
async def logged_in(visit: Visit) -> Outcome | None:
    if not visit.url.startswith(SITE):
        return None
    if session.refusal:  # To try a wrong password again could lock the account.
        return session.refusal
    if visit.url.startswith(PREREQUISITE_PREFIX):
        return await log_in()
    if time.time() > session.expires:
        return Outcome("login_needed", Group.RETRY_AFTER_PREREQUISITE, prerequisite=session.prerequisite)
    visit.headers["Cookie"] = "; ".join(filter(None, (session.cookie, visit.headers.get("Cookie"))))
    return None


async def log_in() -> Outcome:
    global session
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30)) as client,
            client.post(LOGIN_URL, data=FORM, allow_redirects=False) as response,
        ):
            cookie = "; ".join(f"{name}={morsel.coded_value}" for name, morsel in response.cookies.items())
    except (aiohttp.ClientError, TimeoutError) as error:
        return Outcome("login_unavailable", Group.RETRY_LATER, type(error).__name__)
    if response.status >= 500 or response.status == 429:
        return Outcome("login_unavailable", Group.RETRY_LATER, f"The form answered {response.status}.")
    if response.status >= 400 or not cookie:
        session.refusal = Outcome("login_refused", Group.FAILURE, f"The form answered {response.status}.")
        return session.refusal
    session = Session(cookie, time.time() + SESSION_SECONDS)
    return Outcome("logged_in", Group.DISREGARD)
