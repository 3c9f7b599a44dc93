"""What each page of the explorer asks the store. Drawing and rendering come later, without the store's lock."""

from collections.abc import Callable

from kg.web import parameters
from kg.web.dossier import to_html
from kg.web.pages import coverage, datasets, depends, findings, lineage, runs, search, tags
from kg.web.pages.replies import Download, Given, Page
from kg.web.view import View

__all__ = ["PAGES", "Download", "Given", "Page"]


def dossier(view: View, given: Given) -> Download:
    compiled = view.dossier(**parameters.read(given, ("name",), ("namespace", "column", "snapshot", "at")))
    return Download("dossier.html", lambda: to_html(compiled))


PAGES: dict[str, Callable[[View, Given], Page | Download]] = {
    "/": datasets.home,
    "/search": search.search,
    "/lineage": lineage.lineage,
    "/edge": lineage.edge,
    "/writes": datasets.writes,
    "/exposures": datasets.exposures,
    "/exposure": datasets.exposure,
    "/tags": tags.tags,
    "/tag": tags.tag,
    "/runs": runs.runs,
    "/run": runs.run,
    "/depends": depends.depends,
    "/coverage": coverage.coverage,
    "/perimeter": coverage.perimeter,
    "/findings": findings.findings,
    "/unexplained": findings.unexplained,
    "/disagreements": findings.disagreements,
    "/dossier": dossier,
}
