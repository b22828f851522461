"""Small PDFs, made on the spot."""

from datetime import UTC, datetime

from fpdf import FPDF
from PIL import Image

CREATED = datetime(2024, 5, 6, 7, 8, 9, tzinfo=UTC)


def document(*pages):
    """Each page is a string of lines. It can be changed further before `output`."""
    made = FPDF()
    made.set_creation_date(CREATED)
    made.set_font("helvetica")
    for text in pages:
        made.add_page()
        for number, line in enumerate(text.splitlines()):
            made.text(20, 20 + 6 * number, line)
    return made


def pdf(*pages, title=None, **passwords):
    made = document(*pages)
    if title:
        made.set_title(title)
    if passwords:
        made.set_encryption(**passwords)
    return bytes(made.output())


def scanned_pdf():
    made = document("")
    made.image(Image.new("L", (8, 8)), w=100)
    return bytes(made.output())
