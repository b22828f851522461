"""A login as users wrote it against format 1, before it was a setting. It shares the built-in reasons' names."""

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
