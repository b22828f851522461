import pytest

from crawlpipe.parsing.headers.retry_after import MAX_RETRY_AFTER, parse_retry_after

NOW = 784_111_777.0  # Sun, 06 Nov 1994 08:49:37 GMT


@pytest.mark.parametrize(
    ("values", "seconds"),
    [
        (["120"], 120),
        (["0"], 0),
        ([" 007\t"], 7),
        (["1.5"], 1.5),
        (["5, 9", "soon", "7"], 9),
        (["Sun, 06 Nov 1994 08:50:37 GMT"], 60),
        (["Sunday, 06-Nov-94 08:50:37 GMT"], 60),
        (["Sun Nov  6 08:50:37 1994"], 60),
        (["Sun, 06 Nov 1994 08:00:00 GMT"], 0),
        (["9" * 5000], MAX_RETRY_AFTER),
        (["Fri, 31 Dec 9999 23:59:59 GMT"], MAX_RETRY_AFTER),
        *(([value], None) for value in ("", "-1", "nan", "inf", "1e3", "²")),
        ([], None),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_every_legal_form_gives_its_wait(values, seconds):
    assert parse_retry_after(values, [], NOW) == seconds


def test_a_date_is_measured_on_the_clock_of_the_server():
    assert (
        parse_retry_after(["Mon, 01 Jan 1990 00:00:30 GMT"], ["nonsense", "Mon, 01 Jan 1990 00:00:00 GMT"], NOW) == 30
    )
