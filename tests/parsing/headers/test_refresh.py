import pytest

from crawlpipe.parsing.headers.refresh import MAX_REFRESH_SECONDS, Refresh, parse_refresh, parse_refresh_headers

FOLDER = "http://a.example/d/"


@pytest.mark.parametrize(
    ("value", "seconds", "name"),
    [
        ("0;url=n", 0, "n"),
        (" 05 , URL = 'n' x", 5, "n"),
        ('1 "n', 1, "n"),
        ("0; n;m'", 0, "n;m'"),
        ("0;urn", 0, "urn"),
        ("0;url n", 0, "url%20n"),
        ("0.9.9;url=n", 0, "n"),
        (".5;url=n", 0, "n"),
        ("0;url=", 0, "p"),
        ("30", 30, None),
        ("0 ; ", 0, None),
        pytest.param("9" * 5000, MAX_REFRESH_SECONDS, None, id="thousands of digits"),
    ],
)
def test_a_refresh_is_read_as_the_standard_says(value, seconds, name):
    assert parse_refresh(value, FOLDER + "p") == Refresh(seconds, name and FOLDER + name)


@pytest.mark.parametrize("value", ["", "url=n", ";n", "-1;n", "+1;n", "1x;n", "٣;n", "0;javascript:go()", "0;http://["])
def test_a_refresh_that_a_browser_would_ignore_is_none(value):
    assert parse_refresh(value, FOLDER) is None


def test_the_first_usable_header_counts_and_keeps_its_bytes():
    assert parse_refresh_headers(["soon", "0;url=caf\xe9", "1;url=x"], FOLDER) == Refresh(0, FOLDER + "caf%E9")
    assert parse_refresh_headers([], FOLDER) is None
