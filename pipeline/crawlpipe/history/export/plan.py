"""What an export is to write. A plan is checked when it is made, before any crawling."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from crawlpipe.history.export.destinations import Format, format_of
from crawlpipe.history.export.views import LINK_FIELDS, SEED_FIELDS
from crawlpipe.history.log.filters import EVERYTHING, Filter
from crawlpipe.model.errors import UsageError
from crawlpipe.model.result_fields import ResultFields

VIEWS: Mapping[str, Sequence[str]] = {
    "pages": tuple(ResultFields.__annotations__),
    "seeds": SEED_FIELDS,
    "links": LINK_FIELDS,
}
_NESTED = ("meta", "data", "earlier", "source")  # `data.words` names a key of `data`.


@dataclass(frozen=True)
class ExportPlan:
    out: str
    format: Format
    view: str = "pages"
    fields: Sequence[str] = ()
    wanted: Filter = EVERYTHING
    latest: bool = False  # Only each URL's latest visit.


def plan_export(
    out: str, view: str = "pages", fields: str | None = None, wanted: Filter = EVERYTHING, latest: bool = False
) -> ExportPlan:
    """`-` is standard output. Raises UsageError."""
    plan = ExportPlan(out, format_of(out), view, () if fields is None else _read_fields(fields, view), wanted, latest)
    if plan.format.startswith("warc") and (view != "pages" or plan.fields or latest):
        raise UsageError("A WARC file holds every whole response, so --view, --fields and --latest do not apply.")
    return plan


def _read_fields(text: str, view: str) -> list[str]:
    known, names = VIEWS[view], list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
    for name in names or [""]:
        outer, _, inner = name.partition(".")
        if name not in known and not (outer in known and outer in _NESTED and inner):
            near = get_close_matches(name, known, n=1)
            hint = f"did you mean {near[0]}?" if near else f"it has {', '.join(known)}."
            raise UsageError(f"The {view} view has no field {name!r}: {hint}")
    return names
