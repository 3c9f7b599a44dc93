"""Sheets give the same documents however they were saved, or a message that names the line."""

import csv
import datetime
import io
import zipfile

import openpyxl
import pytest

from kg.errors import InputError
from kg.model.documents import Document
from kg.sources import files, registry
from kg.sources.authored.sheets import workbooks
from kg.sources.reading import Options
from tests.authored.support import a_run, ingest_text, record
from tests.support import pairs

HEADER = ["source", "source_column", "target", "target_column", "agent", "evidence", "date"]
ROWS = [
    ["raw.a", "größe", "mart.b", "size", "Steward, finance", "T-1", "2026-03-15"],
    ["mart.b", "", "pack", "", "Steward, finance", "T-2", "2026-03-15"],
]


def text(rows=(HEADER, *ROWS), **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows(rows)
    return out.getvalue()


def workbook(rows=(HEADER, *ROWS), change=lambda sheet: None):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append([cell or None for cell in row])
    change(book.active)
    book.save(out)
    return out.getvalue()


def with_cell(place, value):
    return [HEADER, *([*row[:place], value, *row[place + 1 :]] for row in ROWS)]


@pytest.fixture
def read(tmp_path):
    def read(content, name="sheet.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        items = list(registry.read(files.find([tmp_path / name]), Options("db", None)))
        faults = [item for item in items if getattr(item, "severity", None) == "violation"]
        return [item for item in items if isinstance(item, Document)], faults

    return read


def merged(sheet):
    sheet.merge_cells("E2:E3")


SAME = {
    "semicolons": text(delimiter=";"),
    "tabs in UTF-16": text(delimiter="\t").encode("utf-16"),
    "a BOM": text().encode("utf-8-sig"),
    "Windows-1252": text().encode("cp1252"),
    "old Mac line ends": text(lineterminator="\r"),
    "a sep line": "sep=;\n" + text(delimiter=";"),
    "titles": 'Mapping; "draft\nsource: finance, 2026\n\n' + text(),
    "headings": text([[f" {name.replace('_', ' ').title()} " for name in HEADER], *ROWS]),
    "empty rows, a note and the header again": text([HEADER, [], ROWS[0], [""] * 7, ["# checked"], HEADER, ROWS[1]]),
    "other columns, in another order": text(
        [["", *reversed(HEADER), "notes"], *([1, *reversed(r), "x"] for r in ROWS)]
    ),
    "padding": text([HEADER, *([f"\u00a0{cell} " for cell in row] for row in ROWS)]),
    "words for nothing": text([HEADER, ROWS[0], [cell or "N/A" for cell in ROWS[1]]]),
    "a day-first date": text(with_cell(6, "15/03/2026")),
    "a date at midnight": text(with_cell(6, "2026-03-15 00:00:00")),
    "xlsx": workbook([["Mapping"], [], HEADER, *ROWS]),
    "xlsx with dates": workbook(with_cell(6, datetime.date(2026, 3, 15))),
    "xlsx with day numbers": workbook(with_cell(6, 46096)),
    "xlsx with merged cells": workbook(change=merged),
    "xlsx with a cover sheet": workbook(change=lambda sheet: sheet.parent.create_sheet("Cover", 0).append(["Hello"])),
}


@pytest.mark.parametrize("variant", SAME)
def test_it_is_the_same_sheet_however_it_was_saved(read, variant):
    plain, _ = read(text())
    documents, faults = read(SAME[variant], "sheet.xlsx" if "xlsx" in variant else "sheet.csv")
    assert faults == []
    assert [document.digest for document in documents] == [document.digest for document in plain]
    assert len(plain) == 2


@pytest.mark.parametrize(
    ("content", "lines", "words"),
    [
        (text(with_cell(6, "03/04/2026")), [2, 3], "day-first or month-first"),
        ("Title\n\n" + text(with_cell(2, "")), [4, 5], "no target"),
        (text(with_cell(1, "#REF!")), [2, 3], "formula"),
        (text(with_cell(5, "1.23E+17")), [2, 3], "rounded"),
        (text(with_cell(0, "a\x1b[0m")), [2, 3], "control character"),
        (text().replace('"', ""), [2, 3], "more cells"),
        (text() + 'a,,"b,,c,d,2026-03-15\n', [4], "quote"),
        (text() + "Total: 2\n", [4], "one cell"),
        (text().replace("source_column", "source_colum"), [1], "Did you mean 'source_column'?"),
        (text().replace("target,", "traget,"), [1], "Did you mean 'target'?"),
        (text([row[:-1] for row in (HEADER, *ROWS)]), [1], "needs the column 'date'"),
        (text([[*row, row[0]] for row in (HEADER, *ROWS)]), [1], "two columns"),
        (text([HEADER]), [None], "no rows"),
        ("id,amount\n1,2\n", [None], "headings of a known sheet"),
        (workbook(with_cell(0, "=A1&B1")), [2, 3], "never calculated"),
        (workbook()[:900], [None], "not a readable xlsx"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_doubtful_sheet_is_refused_whole_with_its_lines(read, content, lines, words):
    documents, faults = read(content, "sheet.xlsx" if isinstance(content, bytes) else "sheet.csv")
    assert (documents, [fault.line for fault in faults]) == ([], lines)
    assert all(words in fault.message for fault in faults)


def test_a_number_is_read_as_its_cell_shows_it():
    def formats_of(sheet):
        sheet["A1"].number_format, sheet["B1"].number_format = "0.00", "000"

    [sheet] = workbooks.worksheets(workbook([[2.1, 7, 41.0]], formats_of))
    assert sheet.rows[0].cells == ["2.10", "007", "41"]


def test_a_workbook_that_unpacks_past_the_limit_is_refused():
    packed = io.BytesIO(workbook())
    with zipfile.ZipFile(packed, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/media/big", bytes(workbooks.MAX_UNPACKED))
    with pytest.raises(InputError, match="larger than the limit"):
        workbooks.worksheets(packed.getvalue())


def test_each_row_is_one_declared_edge_of_a_declaration(store):
    assert ingest_text(store, text(), "mapping.csv", namespace="db").accepted == 2
    edges = store.edges().edges
    assert pairs(edges, "granularity", "capture_method", "confidence") == [
        ("mart.b", "pack", "dataset", "declared", "low"),
        ("raw.a.größe", "mart.b.size", "field", "declared", "low"),
    ]
    event = store.explain(edges[0].id).producer_event
    assert (event.kind, event.agent) == ("declaration", "Steward, finance")
    assert store.depends("pack", "mart.b").verdict == "unknown"


def test_a_sheet_can_name_what_yaml_in_the_same_folder_brings(store, tmp_path):
    folder = tmp_path / "files"
    folder.mkdir()
    (folder / "a.csv").write_text(text(), encoding="utf-8")
    (folder / "z.yaml").write_text("namespace: lake\ndatasets: [raw.a, mart.b, pack]")
    assert store.ingest(folder).rejected == 0
    assert {edge.target.namespace for edge in store.edges().edges} == {"lake"}


def test_the_pins_sheet_takes_each_kind_of_item(store):
    record(store, runs=[a_run(pin={"others_unknown": "nobody noted it"})])
    rows = [
        ("logic", "load", "load.sql", "sha256:c"),
        ("Input", "in", "i1", "sha256:1"),
        ("parameters", "day", "007", ""),
        ("interval", "", "2026-02-01 to 2026-02-02", ""),
        ("components", "", "load, tidy", ""),
        ("secrets", "", "none", ""),
    ]
    header = ["run", "item", "name", "value", "digest", "agent", "date"]
    sheet = text([header, *(["R", *row, "Lead", "2026-03-15"] for row in rows)])
    assert ingest_text(store, sheet, "pins.csv").rejected == 0
    pin = store.runs("R").runs[0].detail.pin
    assert {item.item: sorted(said.value for said in item.attested) for item in pin if item.attested} == {
        "logic": ["load sha256:c"],
        "inputs": ["in @i1 sha256:1"],
        "parameters": ["day = 007"],
        "interval": ["2026-02-01T00:00:00Z to 2026-02-02T23:59:59.999999Z"],
        "components": ["load", "tidy"],
        "secrets": ["none"],
    }
