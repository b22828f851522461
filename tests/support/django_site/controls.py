"""The server's side of the files that `real_site.py` describes."""

import json
import threading
import time

from django.conf import settings
from django.contrib.sessions.models import Session

_LOCK = threading.Lock()
_PAGES_LEFT = settings.FOLDER / "pages_left"


def middleware(get_response):
    def answer(request):
        began = time.time()
        with _LOCK:
            _end_sessions_if_due()
        response = get_response(request)
        entry = {"time": began, **_describe(request, response)}
        with _LOCK, (settings.FOLDER / "requests.jsonl").open("a") as log:
            log.write(json.dumps(entry) + "\n")
            if entry["action"] == "private" and _PAGES_LEFT.exists():
                _PAGES_LEFT.write_text(str(int(_PAGES_LEFT.read_text()) - 1))
        return response

    return answer


def _end_sessions_if_due():
    if _PAGES_LEFT.exists() and int(_PAGES_LEFT.read_text()) <= 0:
        _PAGES_LEFT.unlink()
        Session.objects.all().delete()


def _describe(request, response):
    return {
        "method": request.method,
        "path": request.get_full_path(),
        "status": response.status_code,
        "user": (request.user.get_username() or None) if hasattr(request, "user") else None,
        "action": _action(request, response),
        "set_cookies": {name: cookie.value for name, cookie in response.cookies.items() if cookie.value},
    }


def _action(request, response):
    name = request.resolver_match and request.resolver_match.url_name
    happened = {"login": request.method == "POST", "logout": True, "private": response.status_code == 200}
    return name if happened.get(name) else None
