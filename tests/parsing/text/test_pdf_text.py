import re
import zlib

import pytest

from crawlpipe.parsing.text import pdf_text
from crawlpipe.parsing.text.pdf_damage import has_a_broken_stream
from crawlpipe.parsing.text.pdf_metadata import iso_date
from crawlpipe.parsing.text.pdf_text import clean_pages, read_pdf
from tests.support.pdfs import document, pdf, scanned_pdf

TWO_PAGES = pdf("One", "Two")


def updated(whole):
    """With an incremental update, which leaves the earlier end mark in place."""
    trailer = re.search(rb"(?s)trailer\s*<<(.*)>>\s*startxref\s*(\d+)", whole)
    added = b"99 0 obj\n(added)\nendobj\n"
    entries = re.sub(rb"/Size \d+", b"/Size 100", trailer[1])
    table = b"xref\n99 1\n%010d 00000 n \ntrailer\n<<%s /Prev %s>>\n" % (len(whole), entries, trailer[2])
    return whole + added + table + b"startxref\n%d\n%%%%EOF\n" % len(whole + added)


def test_lines_and_pages_come_in_order_and_split_words_are_joined():
    found = read_pdf(pdf("A well-known crawler is po-\nlite, and is well-\nknown.\nCafé", "", "The end"))
    assert (found.text, found.detail) == ("A well-known crawler is polite, and is well-known.\nCafé\n\nThe end", None)


def test_columns_are_read_one_after_the_other():
    made = document("left one\nleft two")
    made.text(120, 20, "right one")
    made.text(120, 26, "right two")
    assert read_pdf(bytes(made.output())).text == "left one\nleft two\nright one\nright two"


@pytest.mark.parametrize(
    ("raw", "clean"),
    [
        ("a\x01\x1b\x00b \r\n\r\n\x10\r\n c", "ab\nc"),
        ("\ufb01ne so\xadft x\xb2", "fine soft x\xb2"),
        ("non\x02Latin UTF\x028 HY\x02PHEN a\x02b\x02c", "non-Latin UTF-8 HYPHEN abc"),
    ],
)
def test_control_characters_ligatures_and_hyphens_are_cleaned(raw, clean):
    assert clean_pages([raw]) == clean


def test_title_author_subject_language_and_dates_are_read():
    made = document("Text")
    made.set_title("Työ\x07 🙂\n")
    made.set_author("Ada")
    made.set_subject("Sums")
    made.set_lang("fi")
    found = read_pdf(bytes(made.output()))
    assert found.title == "Työ 🙂"
    assert {name: value for name, value in found.metadata.items() if value} == {
        "author": "Ada",
        "description": "Sums",
        "language": "fi",
        "published": "2024-05-06T07:08:09Z",
    }


@pytest.mark.parametrize(
    ("written", "date"),
    [
        ("D:20100903095016-07'00'", "2010-09-03T09:50:16-07:00"),
        ("D:201009030950+05", "2010-09-03T09:50:00+05:00"),
        ("20100903", "2010-09-03"),
        ("D:2010", "2010-01-01"),
        ("D:20101303", None),
        ("2010-09-03", None),
        ("yesterday", None),
    ],
)
def test_a_date_becomes_iso_8601_or_none(written, date):
    assert iso_date(written) == date


def test_a_scanned_or_encrypted_pdf_is_known_to_have_no_text():
    scanned, locked = read_pdf(scanned_pdf()), read_pdf(pdf("One", owner_password="o", user_password="u"))
    assert (scanned.text, locked.text) == ("", "")
    assert "scanned" in scanned.detail and "encrypted" in locked.detail


@pytest.mark.parametrize(
    "whole",
    [
        pdf("One", "", "Two", owner_password="o"),
        updated(TWO_PAGES),
        TWO_PAGES + bytes(2000),
        TWO_PAGES + b"<html>Made in 3 ms</html>",
        b"\n\n" + TWO_PAGES,
        TWO_PAGES.replace(b"\n", b"\n% A comment that moves every object.\n", 1),
    ],
    ids=["owner's password", "updated", "padded", "junk after", "junk before", "wrong offsets"],
)
def test_a_pdf_that_is_odd_but_whole_is_read(whole):
    assert read_pdf(whole).text == "One\n\nTwo"


def test_no_cut_of_a_pdf_passes_for_whole_unless_it_is_an_earlier_version():
    whole = updated(TWO_PAGES)
    passing = {whole[:size].rstrip() for size in range(len(whole)) if read_pdf(whole[:size]).text is not None}
    assert passing == {TWO_PAGES.rstrip(), whole.rstrip()}


def test_a_linearized_pdf_that_ends_at_its_first_end_mark_is_incomplete():
    first_part = TWO_PAGES.replace(b"\n", b"\n98 0 obj\n<< /Linearized 1 /L 90000 >>\nendobj\n", 1)
    assert "incomplete" in read_pdf(first_part).detail


def test_a_pdf_that_lacks_a_page_in_its_middle_or_has_a_garbled_one_is_broken():
    stream = list(re.finditer(rb"(?s)\d+ 0 obj\s*<<[^>]*>>\s*stream\n(.*?)\nendstream\s*endobj", TWO_PAGES))[-1]
    lacking = TWO_PAGES[: stream.start()] + TWO_PAGES[stream.end() :]
    garbled = TWO_PAGES[: stream.start(1)] + bytes(len(stream[1])) + TWO_PAGES[stream.end(1) :]
    for found in map(read_pdf, (lacking, garbled, b"<html>Not found", b"", b"%PDF-1.4\n%%EOF")):
        assert found.text is None and "broken" in found.detail


def test_a_stream_that_lacks_only_its_closing_bytes_is_whole_and_one_with_a_changed_byte_is_not():
    deflater, stored = zlib.compressobj(), zlib.compress(b"some words", 0)
    flushed = deflater.compress(b"some words") + deflater.flush(zlib.Z_SYNC_FLUSH)
    streams = [stored, stored[:-4], flushed, b"", stored.replace(b"words", b"wards"), stored[:-9]]
    broken = [has_a_broken_stream(b"<</Filter/FlateDecode>>stream\n%s\nendstream" % each) for each in streams]
    assert broken == [False, False, False, False, True, True]


def test_reading_stops_once_there_is_too_much_text(monkeypatch):
    monkeypatch.setattr(pdf_text, "MAX_TEXT_BYTES", 5)
    assert "longer than" in read_pdf(TWO_PAGES).detail
