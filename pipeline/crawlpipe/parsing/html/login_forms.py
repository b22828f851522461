"""Finds the forms that have a password field, and what a browser would send for them."""

import re
from collections.abc import Collection
from itertools import chain
from typing import NamedTuple

from turbohtml import Document, Element

from crawlpipe.model.encodings import lookup_encoding
from crawlpipe.model.urls import normalize
from crawlpipe.parsing.html.tree import build_tree

_MAY_HAVE_PASSWORD = re.compile(r"""=\s*+["']?password""", re.IGNORECASE)
_PASSWORD_TYPE = re.compile(r"""\stype\s*+=\s*+["']?password""", re.IGNORECASE)
_CONTROLS = "input, select, textarea, button"
_PASSWORD = "input[type=password i]"
_SUBMIT = "input[type=submit i], button:not([type=button i], [type=reset i])"


class LoginForm(NamedTuple):
    action: str | None  # None if it is no http(s) URL.
    encoding: str
    names: list[str]  # Of all its fields.
    passwords: list[str]
    defaults: list[tuple[str, str]]  # What is sent if nothing is typed: hidden fields, and a submit button.


def has_password_field(markup: str) -> bool:
    """Whether it seems to, at a glance that builds no tree."""
    return _PASSWORD_TYPE.search(markup) is not None


def find_login_form(markup: str, url: str, encoding: str, wanted: Collection[str]) -> LoginForm | None:
    """Returns the form with a password field that has most of the wanted names.

    Among equals, the one with the fewest passwords and fields wins, since the others are for signing up.
    """
    if not (_MAY_HAVE_PASSWORD.search(markup) and (tree := build_tree(markup))):
        return None
    _adopt_stray_controls(tree)
    base = next((normalize(each.attr("href") or "", url) for each in tree.select("base[href]")), None) or url
    forms = [_read(form, url, base, encoding, wanted) for form in tree.select("form") if _password_fields(form)]
    return min(
        forms, key=lambda form: (len({*wanted} - {*form.names}), len(form.passwords), len(form.names)), default=None
    )


def _password_fields(form: Element) -> list[Element]:
    return form.select(_PASSWORD)


def _read(form: Element, url: str, base: str, encoding: str, wanted: Collection[str]) -> LoginForm:
    button, defaults = _button(form, wanted), form.form_data()
    if button is not None and (name := button.attr("name")):
        defaults.append((name, button.attr("value") or ""))
    action = (form.attr("action") or "").strip()
    accepted = filter(None, map(lookup_encoding, (form.attr("accept-charset") or "").split()))
    names, passwords = _names(form.select(_CONTROLS)), _names(_password_fields(form))
    target = normalize(action, base, encoding) if action else url
    return LoginForm(target, next(accepted, encoding), names, passwords, defaults)


def _button(form: Element, wanted: Collection[str]) -> Element | None:
    """Returns the one that is named, or else the first after the password: ASP.NET has one form for the whole page."""
    buttons, in_order = form.select(_SUBMIT), form.select(f"{_SUBMIT}, {_PASSWORD}")
    after = (each for each in in_order[in_order.index(_password_fields(form)[0]) :] if each.matches(_SUBMIT))
    return next(chain((each for each in buttons if each.attr("name") in wanted), after, buttons), None)


def _names(controls: list[Element]) -> list[str]:
    return list(dict.fromkeys(filter(None, (control.attr("name") for control in controls))))


def _adopt_stray_controls(tree: Document) -> None:
    """Moves into each form the controls outside that belong to it: by `form=`, or after `<table><form>` emptied it."""
    by_id, emptied = {form.attr("id"): form for form in tree.select("form[id]")}, None
    for element in tree.select(f"form, :is({_CONTROLS}):not(form *)"):
        if element.tag == "form":
            emptied = element if element.select_one(_CONTROLS) is None else None
        elif (owner := by_id.get(element.attr("form"), emptied)) is not None:
            owner.append(element.extract())
