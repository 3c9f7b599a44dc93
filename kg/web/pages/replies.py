"""What a page's function gives back: a template with its values, or a file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from kg.exports.sheets import for_spreadsheets, to_csv
from kg.web import parameters

Given = Mapping[str, str]
ROWS = 100


class Page:
    def __init__(self, template: str, status: int = 200, /, **values: object) -> None:
        self.template, self.status, self.values = template, status, values


class Download(NamedTuple):
    name: str
    write: Callable[[], str]


class Part(NamedTuple):
    """One page of a long list."""

    rows: Sequence[Any]
    total: int
    page: int
    pages: int
    key: str
    """The parameter that has the page's number. Each list on a page has its own, which is also its anchor."""


def paged(rows: Sequence[Any], given: Given, key: str = "page", size: int = ROWS) -> Part:
    pages = max(-(-len(rows) // size), 1)
    page = min(max(parameters.read({"page": given.get(key, "1")}, ("page",))["page"], 1), pages)
    return Part(rows[(page - 1) * size : page * size], len(rows), page, pages, key)


def wants_sheet(given: Given) -> bool:
    return given.get("format") in ("csv", "sheet")


def sheet(given: Given, name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> Download:
    """`format=csv` is for programs, and `format=sheet` for spreadsheets."""
    write = for_spreadsheets if given["format"] == "sheet" else to_csv
    return Download(f"{name}.csv", lambda: write(header, rows))
