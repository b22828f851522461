import pytest
import webencodings

from crawlpipe.model.encodings import encode_form
from crawlpipe.parsing.html.login_forms import find_login_form

URL = "https://a.example/d/login?next=1"
FIELDS = "<input name=u><input type=PASSWORD name=p><input type=hidden name=token value=1>"


def found(markup, encoding="utf-8"):
    return find_login_form(markup, URL, encoding, ["u", "p"])


@pytest.mark.parametrize(
    ("markup", "action"),
    [
        (f"<base href=/x/><form>{FIELDS}</form>", URL),
        (f"<base href=/x/><form action=' in '>{FIELDS}</form>", "https://a.example/x/in"),
        (f"<form action=/search><input name=q></form><form action=/in>{FIELDS}", "https://a.example/in"),
        (f"<form action=/join>{FIELDS}<input type=password name=again></form><form>{FIELDS}</form>", URL),
        (f"<table><form action=/in><tr><td>{FIELDS}</td></tr></form></table>", "https://a.example/in"),
        (FIELDS.replace("<input", "<input form=f") + "<form id=f action=/in></form>", "https://a.example/in"),
        (f"<form action='javascript:go()'>{FIELDS}</form>", None),
    ],
)
def test_the_login_form_is_found_among_others_with_all_its_fields(markup, action):
    form = found(markup)
    assert (form.action, form.passwords, form.defaults) == (action, ["p"], [("u", ""), ("p", ""), ("token", "1")])


@pytest.mark.parametrize("markup", [FIELDS, f"<!--<form>{FIELDS}-->", f"<script>'<form>{FIELDS}'</script>", "<form>"])
def test_what_a_browser_shows_no_form_for_is_none(markup):
    assert found(markup) is None


def test_a_form_is_sent_in_its_page_s_encoding_unless_it_names_another():
    forms = [found(f"<form {named}>{FIELDS}", "windows-1252") for named in ("", "accept-charset='x UTF-8'")]
    assert [encode_form([("p", "ä&Ω")], each.encoding) for each in forms] == [
        "p=%E4%26%26%23937%3B",
        "p=%C3%A4%26%CE%A9",
    ]


def test_a_form_can_be_sent_in_every_encoding():
    for name in set(webencodings.LABELS.values()):
        assert encode_form([("u", "a b"), ("p", "ä\U0001f600")], name).startswith("u=a+b&p=")


@pytest.mark.parametrize(("wanted", "button"), [(["u", "p"], "in"), (["u", "p", "help"], "help")])
def test_the_button_is_the_one_named_or_else_the_first_after_the_password(wanted, button):
    markup = f"<form><input type=submit name=search>{FIELDS}<button name=in></button><button name=help></button>"
    assert find_login_form(markup, URL, "utf-8", wanted).defaults[3:] == [(button, "")]
