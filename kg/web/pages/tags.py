"""The tags on record, and where the values that carry one can flow."""

from collections.abc import Iterator

from kg.errors import KgError
from kg.model.grouping import grouped
from kg.presentation.gaps import split
from kg.questions.tagged import Tagged
from kg.questions.tags import standing_tags
from kg.web import parameters
from kg.web.pages.asking import fault_of
from kg.web.pages.coverage import standing_perimeters
from kg.web.pages.replies import Download, Given, Page, paged, sheet, wants_sheet
from kg.web.view import View

_HEADER = ("row", "namespace", "name", "column", "masked", "basis", "owners", "note")


def tags(view: View, given: Given) -> Page:
    return Page("tags", tags=paged(list(standing_tags(view.graph).items()), given))


def tag(view: View, given: Given) -> Page | Download:
    options = parameters.read(given, ("tag",), ("intended", "at", "indirect", "deny", "namespace", "perimeter"))
    form = {"options": options, "perimeters": standing_perimeters(view.graph)}
    try:
        answer = view.tagged(**options)
    except KgError as error:
        fault = fault_of(error, view.graph, given)
        return Page("tag", fault.status, answer=None, fault=fault, **form)
    owners = {(ref.namespace, ref.name): owner.owners for owner in answer.owners for ref in owner.datasets}
    if wants_sheet(given):
        return sheet(given, f"{answer.tag}-flows", _HEADER, _rows(answer, owners))
    tables = grouped(answer.flows, lambda flow: (flow.namespace, flow.name)).values()
    in_clear_first = sorted(tables, key=lambda flows: all(flow.masked or flow.indirect for flow in flows))
    return Page(
        "tag",
        answer=answer,
        fault=None,
        tables=paged(in_clear_first, given),
        owners=owners,
        gaps=split(answer.gaps),
        **form,
    )


def _rows(answer: Tagged, owners: dict[tuple[str, str], tuple[str, ...]]) -> Iterator[tuple[object, ...]]:
    """With the gaps, so that the sheet does not pass for complete."""
    places = [
        *(("tagged", ref, None, None, None) for ref in answer.tagged),
        *(("steers" if f.indirect else "flow", f, f.masked, f.basis, None) for f in answer.flows),
        *((f"verdict {t.verdict}", t.at, None, None, t.reason) for t in answer.unreached),
        *(("gap", gap.at, None, None, gap.reason) for gap in answer.gaps),
    ]
    for row, at, masked, basis, note in places:
        yield (
            row,
            at.namespace,
            at.name,
            at.column,
            masked,
            basis,
            ", ".join(owners.get((at.namespace, at.name), ())),
            note,
        )
    for used in answer.exposures:
        through = f"uses {', '.join(map(str, used.through))}"
        yield "exposure", None, used.name, None, used.masked, None, ", ".join(used.owners), through
