"""Processors that go wrong as the last segment of a URL says. Workers and their children import this file."""

import asyncio
import ctypes
import os
import resource
import sqlite3
import time

from crawlpipe import before_fetch, on_redirect, on_response

_visits = sqlite3.connect(":memory:")  # It refuses every thread but the one that imported this module.
_visits.execute("create table visits (url)")


def _crash():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


def _loop():
    while True:
        pass


_ACTS = {
    "crash": _crash,
    "loop": _loop,
    "gil": lambda: ctypes.PyDLL(None).sleep(600),  # PyDLL keeps the GIL.
    "await": lambda: asyncio.Event().wait(),
    "thread": lambda: asyncio.to_thread(time.sleep, 600),
    "nap": lambda: asyncio.sleep(0.3),
    "slow": lambda: time.sleep(10),
}


def _act(point, subject):
    """Does what a URL such as `/on_response/crash` says."""
    where, what = subject.url.split("/")[-2:]
    return _ACTS[what]() if where == point else None


@before_fetch
def before(visit):
    _visits.execute("insert into visits values (?)", [visit.url])
    return _act("before_fetch", visit)


@on_response
def response(page):
    (visits,) = _visits.execute("select count(*) from visits where url = ?", [page.url]).fetchone()
    page.data.update(pid=os.getpid(), visits=visits)
    return _act("on_response", page)


@on_redirect
def redirect(moved):
    return _act("on_redirect", moved)
