"""Rows from the worksheets of an xlsx file, as the text that their cells show."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

import openpyxl
from openpyxl.utils import range_boundaries
from openpyxl.utils.datetime import from_excel

from kg.errors import InputError
from kg.sources.authored.sheets.headers import Row

MAX_UNPACKED = 64 * 2**20
UNCALCULATED = "#UNCALCULATED!"
_MAX_ROWS, _MAX_COLUMNS = 1_048_576, 256
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell ref=\"([A-Z]+\d+:[A-Z]+\d+)\"")
_FORMULA = re.compile(rb"<(?:\w+:)?f[ >]")
_PLAIN_FORMAT = re.compile(r"(0+)(?:\.(0+))?")
_DAY_NUMBERS = (20_000, 80_000)


@dataclass(frozen=True)
class Worksheet:
    title: str
    hidden: bool
    rows: list[Row]
    epoch: datetime

    def day(self, cell: str) -> str:
        """A date cell that has lost its format is a day number, and the workbook says from when."""
        if re.fullmatch(r"\d{5}(?:\.\d+)?", cell) and _DAY_NUMBERS[0] < float(cell) < _DAY_NUMBERS[1]:
            return _text(from_excel(float(cell), self.epoch), "")
        return cell


def worksheets(data: bytes) -> list[Worksheet]:
    """None at all if the file is a zip archive of another kind."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if not any(name.startswith("xl/") for name in archive.namelist()):
                return []
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED:
                raise InputError(f"unpacked, it is larger than the limit of {MAX_UNPACKED // 2**20} MB. Split it.")
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=only, keep_links=False)
                for only in (True, False)
            )
            return [
                Worksheet(sheet.title, sheet.sheet_state != "visible", _rows(sheet, twin, archive), values.epoch)
                for sheet, twin in zip(values.worksheets, formulas.worksheets, strict=True)
            ]
    except InputError:
        raise
    except Exception as error:
        # openpyxl has no error of its own for a damaged file, and raises whatever its parsers do.
        raise InputError("it is not a readable xlsx workbook. Open it, and save it again as xlsx or CSV.") from error


def _cells(sheet: Any) -> Iterator[tuple[int, int, Any]]:
    # Some programs write a wrong size into the sheet, and rows beyond it would be lost.
    sheet.reset_dimensions()
    for line, cells in enumerate(sheet.iter_rows(), 1):
        if line > _MAX_ROWS:
            raise InputError(f"a worksheet has more than {_MAX_ROWS:,} rows")
        for place, cell in enumerate(cells[:_MAX_COLUMNS]):
            # A formula that gives empty text has no value, and the type `str`.
            if cell.value is not None or cell.data_type == "str":
                yield line, place, cell


def _rows(sheet: Any, with_formulas: Any, archive: zipfile.ZipFile) -> list[Row]:
    # In read-only mode, which alone is safe for a hostile file, openpyxl does not tell of merged cells.
    xml = archive.read(sheet._worksheet_path)
    grid: dict[int, dict[int, str]] = {}
    for line, place, cell in _cells(sheet):
        grid.setdefault(line, {})[place] = "" if cell.value is None else _text(cell.value, cell.number_format or "")
    for line, place, cell in _cells(with_formulas) if _FORMULA.search(xml) else ():
        if cell.data_type == "f":
            grid.setdefault(line, {}).setdefault(place, UNCALCULATED)
    for span in _MERGED.findall(xml):
        left, top, _, bottom = (bound or 1 for bound in range_boundaries(span.decode()))
        if value := grid.get(top, {}).get(left - 1):
            for line in range(top + 1, min(bottom, top + len(grid)) + 1):
                if line in grid:
                    grid[line].setdefault(left - 1, value)
    return [
        Row(line, [cells.get(place, "") for place in range(max(cells) + 1)]) for line, cells in sorted(grid.items())
    ]


def _text(value: object, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, int | float):
        # A version 2.10 or an id 007 keeps its zeros in the cell's format alone.
        if shown := _PLAIN_FORMAT.fullmatch(number_format):
            decimals = len(shown[2] or "")
            if round(value, decimals) == value:
                return f"{value:0{len(shown[0])}.{decimals}f}"
        return f"{value:.5E}" if abs(value) >= 1e15 else f"{value:.15g}"
    return str(value)
