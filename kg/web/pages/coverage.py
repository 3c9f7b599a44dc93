"""Perimeters, their coverage figures, and the known gaps."""

from collections.abc import Iterator, Sequence

from kg.model.perimeters import Perimeter, StandingPerimeter
from kg.model.runs import Run
from kg.presentation.gaps import split
from kg.questions.answers import Gap
from kg.questions.coverage import CoverageFigure, find_perimeter
from kg.questions.gap_finder import current_perimeters, perimeter_revisions
from kg.questions.graph import Graph
from kg.web import parameters
from kg.web.pages.replies import Download, Given, Page, paged, sheet, wants_sheet
from kg.web.view import View

_PLACE = ("namespace", "name", "column", "snapshot")
_FIGURE = ("perimeter", "revision", "covered", "denominator", "world")


def standing_perimeters(graph: Graph) -> list[str]:
    return [perimeter.id for perimeter in current_perimeters(graph) if isinstance(perimeter, StandingPerimeter)]


def coverage(view: View, given: Given) -> Page | Download:
    if wants_sheet(given) and given.get("of") != "perimeters":
        gaps = view.gaps()
        unplaced = [[None, None, None, None, gap.task, gap.cause, gap.reason, None, None] for gap in gaps.unplaced]
        header = [*_PLACE, "task", "cause", "reason", "owner", "horizon"]
        return sheet(given, "gaps", header, [*map(_gap_row, gaps.gaps), *unplaced])
    perimeters = current_perimeters(view.graph)
    figures = [view.coverage(perimeter.id) for perimeter in perimeters if perimeter.denominator]
    if wants_sheet(given):
        return _figures_sheet(given, "coverage", figures)
    gaps = view.gaps()
    needing_action, ends = split(gaps.gaps)
    return Page(
        "coverage",
        figures=figures,
        unmeasured=paged([perimeter for perimeter in perimeters if not perimeter.denominator], given, "others", 20),
        gaps=paged(sorted(needing_action, key=lambda gap: not getattr(gap, "overdue", False)), given),
        ends=paged(ends, given, "ends"),
        unplaced=gaps.unplaced,
    )


def perimeter(view: View, given: Given) -> Page | Download:
    graph, asked = view.graph, parameters.read(given, ("id",), ("revision",))
    found = find_perimeter(graph, asked["id"], asked.get("revision"))
    if wants_sheet(given):
        return _figures_sheet(given, f"{found.id}-coverage", [view.coverage(found.id, revision=found.revision)])
    figure = view.coverage(found.id, revision=found.revision) if found.denominator else None
    return Page(
        "perimeter",
        perimeter=found,
        is_standing=isinstance(found, StandingPerimeter),
        run=graph.records.one(Run, found.scope_run) if isinstance(found, Perimeter) and found.scope_run else None,
        revisions=[other.revision for other in graph.shared(perimeter_revisions) if other.id == found.id],
        figure=figure,
        uncovered=paged(figure.gaps if figure else (), given),
    )


def _place(gap: Gap) -> list[object]:
    return [getattr(gap.at, key) for key in _PLACE]


def _gap_row(gap: Gap) -> list[object]:
    return [*_place(gap), None, gap.cause, gap.reason, getattr(gap, "owner", None), getattr(gap, "horizon", None)]


def _figures_sheet(given: Given, name: str, figures: Sequence[CoverageFigure]) -> Download:
    def rows() -> Iterator[list[object]]:
        for figure in figures:
            counts = [getattr(figure, key) for key in _FIGURE]
            yield ["figure", *counts, *[None] * (len(_PLACE) + 2)]
            yield from (["uncovered", *counts, *_place(gap), gap.cause, gap.reason] for gap in figure.gaps)

    return sheet(given, name, ["row", *_FIGURE, *_PLACE, "cause", "reason"], rows())
