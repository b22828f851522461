import pytest

from crawlpipe.parsing.headers.dates import parse_date

MOMENT = 784_111_777  # The example of RFC 9110, section 5.6.7.


@pytest.mark.parametrize(
    "text",
    [
        "Sun, 06 Nov 1994 08:49:37 GMT",
        "Sunday, 06-Nov-94 08:49:37 GMT",
        "Sun Nov  6 08:49:37 1994",
        "6 NOVEMBER 1994 8:49:37",
        "Sun, 06 Nov 1994 09:49:37 +0100",
        "Sun Nov 06 1994 03:19:37 GMT-0530 (Somewhere)",
    ],
)
def test_every_spelling_gives_the_same_moment(text):
    assert parse_date(text) == MOMENT


def test_two_digit_years_turn_at_seventy():
    assert parse_date("01-Jan-70 00:00:00") == 0
    assert parse_date("01-Jan-69 00:00:00") == parse_date("01 Jan 2069 00:00:00")


def test_a_leap_second_is_the_second_before():
    assert parse_date("31 Dec 2016 23:59:60") == 1_483_228_799


@pytest.mark.parametrize(
    "text", ["", "0", "-1", "6 Nov 1994", "31 Feb 2020 00:00:00", "1 Jan 2020 24:00:00", "9" * 9999]
)
def test_what_is_no_moment_gives_none(text):
    assert parse_date(text) is None
