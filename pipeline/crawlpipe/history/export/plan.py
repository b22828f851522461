"""Checks an export's options. That happens at once, and not after hours of crawling."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from importlib import import_module
from pathlib import Path

from crawlpipe.history.export.destinations import is_stream, is_writable
from crawlpipe.history.export.formats import ENDINGS_TEXT, FORMATS, STREAM_FORMAT, ArchiveFormat, RowFormat
from crawlpipe.history.export.views import LINK_FIELDS, SEED_FIELDS
from crawlpipe.history.log.filters import EVERYTHING, ResultFilter
from crawlpipe.history.log.positions import LogPosition
from crawlpipe.model.documents import DocumentFields
from crawlpipe.model.errors import UsageError
from crawlpipe.model.result_fields import ResultFields

DOCUMENT_VIEWS = ("documents", "changes")
VIEWS = {
    "pages": tuple(ResultFields.__annotations__),
    "seeds": SEED_FIELDS,
    "links": LINK_FIELDS,
    "records": ("url",),  # And whatever keys the records have.
    **dict.fromkeys(DOCUMENT_VIEWS, tuple(DocumentFields.__annotations__)),
}
# `data.words` names a key of `data`.
_NESTED = ("meta", "context", "data", "earlier", "source", "metadata", "rendered")


@dataclass(frozen=True)
class ExportPlan:
    out: str
    format: str  # A key of FORMATS.
    view: str
    fields: Sequence[str]
    wanted: ResultFilter
    latest: bool  # Only each request's latest visit.
    since: LogPosition | None = None  # Where the `changes` view begins.

    @property
    def is_archive(self) -> bool:
        return isinstance(FORMATS[self.format], ArchiveFormat)

    @property
    def flags(self) -> list[str]:
        """Those of `export` that write this view of a replay to the same place. A replay has no archive."""
        view = [] if self.view == "pages" else ["--view", self.view]
        raw_cells = ["--raw-cells"] if self.format == "raw_csv" else []
        return [] if self.is_archive else [*view, "--out", self.out, *raw_cells]


def plan_export(
    out: str,
    view: str = "pages",
    fields: str | None = None,
    wanted: ResultFilter = EVERYTHING,
    latest: bool = False,
    raw_cells: bool = False,
    since: LogPosition | None = None,
) -> ExportPlan:
    """Returns the plan, or raises UsageError. `-` is standard output."""
    if out != "-" and not is_writable(Path(out)):
        raise UsageError(f"{out} cannot be written: it must be a file in a folder that exists and is writable.")
    format = _format_of(out)
    if raw_cells and format != "csv":
        raise UsageError("--raw-cells is for CSV: give --out FILE.csv.")
    _require_library(format, out)
    names = () if fields is None else _parse_fields(fields, view)
    plan = ExportPlan(out, "raw_csv" if raw_cells else format, view, names, wanted, latest, since)
    if plan.is_archive and view in DOCUMENT_VIEWS:
        raise UsageError("A WARC file holds responses, and no documents: end the name in .jsonl, .csv or .parquet.")
    if plan.is_archive and (view != "pages" or plan.fields or latest):
        raise UsageError("A WARC file holds every whole response, so --view, --fields and --latest do not apply.")
    _check_document_options(plan)
    return plan


def _check_document_options(plan: ExportPlan) -> None:
    if plan.since and plan.view != "changes":
        raise UsageError("--from says where the changes begin: give --view changes too.")
    if plan.view == "changes" and not plan.since:
        raise UsageError("--view changes needs --from WHERE: start, a time, an age or an export's offsets.")
    if plan.view in DOCUMENT_VIEWS and (plan.wanted.groups or plan.wanted.reasons or plan.latest):
        raise UsageError("A document has no group, reason or visits, so --group, --reason and --latest do not apply.")


def _format_of(out: str) -> str:
    for name, format in FORMATS.items():
        if out.lower().endswith(format.endings):
            return name
    if out == "-" or is_stream(Path(out)):
        return STREAM_FORMAT
    raise UsageError(f"{out} names no format: end it in {ENDINGS_TEXT}.")


def _require_library(name: str, out: str) -> None:
    if isinstance(format := FORMATS[name], RowFormat) and format.needs:
        module, extra = format.needs
        try:
            import_module(module)
        except ImportError as error:
            raise UsageError(f"{out} cannot be written ({error}): install crawlpipe[{extra}].") from None


def _parse_fields(text: str, view: str) -> list[str]:
    known, names = VIEWS[view], list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    if names and view == "records":  # Which keys they have is known only once they are read.
        return names
    for name in names or [""]:
        outer, _, inner = name.partition(".")
        if name not in known and not (outer in known and outer in _NESTED and inner):
            near = get_close_matches(name, known, n=1)
            hint = f"did you mean {near[0]}?" if near else f"it has {', '.join(known)}."
            raise UsageError(f"The {view} view has no field {name!r}: {hint}")
    return names
