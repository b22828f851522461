"""Reads the seeds that a command is given, and tells the user what is wrong with them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from crawlpipe.inputs.seeds.seed_files import read_seeds
from crawlpipe.inputs.text_encodings import Encoding
from crawlpipe.inputs.user_files import file_label
from crawlpipe.model.errors import UsageError
from crawlpipe.model.seeds import Seed
from crawlpipe.runtime.control.submit import with_argument_ids
from crawlpipe.runtime.logs import tell_user

MAX_BAD_LINES_SHOWN = 50
MAX_DOUBTS_SHOWN = 20


@dataclass
class LineReports:
    """Prints the first reports of one kind, and counts the rest."""

    label: str
    limit: int
    count: int = 0

    def add(self, number: int, why: str) -> None:
        self.count += 1
        if self.count <= self.limit:
            tell_user(f"{self.label}, line {number}: {why}")

    def tell_rest(self, what: str) -> None:
        if self.count > self.limit:
            tell_user(f"{self.count - self.limit:,} more lines {what}.")


def read_seed_arguments(
    urls: Sequence[str], file: str | None, url_column: str | None, sheet: str | None, encoding: Encoding | None
) -> Iterator[Seed]:
    """Yields the seeds of the arguments and the file. Each has an id, so that the same command again adds nothing."""
    yield from with_argument_ids(map(Seed, urls))
    if file is not None:
        yield from _file_seeds(file, url_column, sheet, encoding)
    elif sheet or encoding:
        raise UsageError(f"{'--sheet' if sheet else '--encoding'} is about a seeds file: give --seeds FILE too.")
    elif url_column:
        tell_user("--url-column has no effect, since it is about a seeds file and no --seeds FILE is given.")


def _file_seeds(file: str, url_column: str | None, sheet: str | None, encoding: Encoding | None) -> Iterator[Seed]:
    label = file_label(file)
    bad, doubts = LineReports(label, MAX_BAD_LINES_SHOWN), LineReports(label, MAX_DOUBTS_SHOWN)

    def note(text: str) -> None:
        tell_user(f"{label}: {text}.")

    yield from read_seeds(file, url_column, bad.add, on_doubt=doubts.add, on_note=note, encoding=encoding, sheet=sheet)
    bad.tell_rest("have errors")
    doubts.tell_rest("can be read in two ways")
