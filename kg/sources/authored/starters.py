"""Starter files for stewards, and the JSON Schema for their editors."""

import csv
import io
import json
from importlib import resources

from kg.errors import NotFoundError
from kg.sources.authored.nodes import closest

SCHEMA = "schema"
STARTERS = {
    "definition": "A pipeline's version, with its components and expected edges.",
    "run": "A run with its full pin, its attempts and a quality result.",
    "state": "One more report on the state of a run or an attempt.",
    "supplement": "What was learned about a recorded run's pin.",
    "correction": "A change made by hand.",
    "declaration": "Edges that somebody vouches for.",
    "harvest": "Edges that a scan suggests.",
    "dataset": "A dataset's columns, owners and tags.",
    "boundary": "A source that nobody can see behind.",
    "alias": "Two names for one dataset.",
    "perimeter": "What is vouched for.",
    "gap": "A known hole, with its owner and horizon.",
    "mapping-sheet": "Declared edges, one a row.",
    "corrections-sheet": "Changes made by hand, one a row.",
    "boundaries-sheet": "Opaque inputs, one a row.",
    "aliases-sheet": "Other names, one a row.",
    "pins-sheet": "Items of recorded runs' pins, one a row.",
    "justifications-sheet": "Tickets for logged writes, one a row.",
    "accounts-sheet": "Accounts that are expected to write to some tables, one a row.",
    SCHEMA: "The JSON Schema of the YAML, for editors.",
}


def is_sheet(kind: str) -> bool:
    return kind.endswith("-sheet")


def starter(kind: str) -> str:
    """YAML, or CSV for a sheet."""
    if kind not in STARTERS:
        likely = closest(kind, STARTERS, 0.6)
        hint = "Did you mean:" if likely else "`kg template` lists them."
        raise NotFoundError(f"there is no template {kind!r}. {hint}", [likely] if likely else [])
    if kind == SCHEMA:
        from kg.sources.authored.schema import json_schema

        return json.dumps(json_schema(), indent=2) + "\n"
    name = f"{kind}.{'csv' if is_sheet(kind) else 'yaml'}"
    return (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")


def as_tsv(sheet: str) -> bytes:
    return "".join("\t".join(row) + "\n" for row in csv.reader(io.StringIO(sheet))).encode()


def as_workbook(sheet: str) -> bytes:
    """Its columns are formatted as text, so that a spreadsheet leaves versions, ids and digests alone."""
    from openpyxl import Workbook

    book = Workbook()
    page = book.worksheets[0]
    for row in csv.reader(io.StringIO(sheet)):
        page.append(row)
    for cells in page.iter_cols():
        column = page.column_dimensions[cells[0].coordinate.rstrip("1")]
        column.width, column.number_format = max(len(str(cell.value)) for cell in cells) + 4, "@"
        for cell in cells:
            cell.number_format = "@"
    page.freeze_panes = "A2"
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()
