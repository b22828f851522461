"""What the sites that run real software share: a server process, its log of requests, and a way to end sessions.

The server and the test share two files in the site's folder:

- `requests.jsonl` gets a line for each request, before its response ends.
- `pages_left` counts down with each private page served. A request that finds 0 there first ends every session.
"""

import contextlib
import json
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import eventually

USER = "alice"
PASSWORD = "correct horse&bättery"


@dataclass(frozen=True)
class Request:
    time: float  # The wall time at which it came.
    method: str
    path: str  # With the query.
    status: int
    user: str | None  # Who was logged in when it had been answered.
    action: str | None  # "login" if it tried a password, "logout" if it asked to leave, "private" if it got a secret.
    set_cookies: dict[str, str]  # Without deletions.


class RealSite:
    """Runs a server from `with` to its end. A subclass's `_prepare` fills `folder` and returns the command."""

    user = USER
    login_path: str
    session_cookies: str  # A pattern for their names.
    secrets: dict[str, str]  # Each private page's path, and the text that only it has.

    def __init__(self, password=PASSWORD):
        self.password = password

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="site-")))
            (self.folder / "requests.jsonl").touch()
            output = stack.enter_context((self.folder / "output").open("wb"))
            server = stack.enter_context(
                subprocess.Popen(self._prepare(), cwd=Path(__file__).parents[2], stdout=output, stderr=output)
            )
            stack.callback(server.kill)
            self.origin = eventually(lambda: self._announced_origin(server))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def url(self, path="/"):
        return self.origin + path

    @property
    def login_url(self):
        return self.url(self.login_path)

    @property
    def output(self):
        """What the server has printed, errors included."""
        return (self.folder / "output").read_text(errors="replace")

    @property
    def requests(self):
        """In the order in which they were answered."""
        *lines, _unfinished = (self.folder / "requests.jsonl").read_text().split("\n")
        return [Request(**json.loads(line)) for line in lines]

    @property
    def paths(self):
        """What was asked for, in order, without robots.txt."""
        return [request.path for request in self.requests if request.path != "/robots.txt"]

    @property
    def login_posts(self):
        return sum(request.action == "login" for request in self.requests)

    @property
    def logouts(self):
        return sum(request.action == "logout" for request in self.requests)

    @property
    def session_keys(self):
        """The value of every session cookie that has been set, as it was sent."""
        cookies = (cookie for request in self.requests for cookie in request.set_cookies.items())
        return {value for name, value in cookies if re.fullmatch(self.session_cookies, name)}

    def end_sessions(self):
        """Logs everyone out. The password stays valid."""
        self.end_sessions_after(0)

    def end_sessions_after(self, n_private_pages):
        """Logs everyone out, once, when so many more private pages have been served."""
        draft = self.folder / "pages_left.new"
        draft.write_text(str(n_private_pages))
        draft.replace(self.folder / "pages_left")

    def _prepare(self):
        raise NotImplementedError

    def _announced_origin(self, server):
        assert server.poll() is None, f"The server ended:\n{self.output}"
        found = re.search(r"\((http://127\.0\.0\.1:\d+)\) started", self.output)
        return found and found[1]
