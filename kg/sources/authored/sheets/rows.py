"""From the rows under a header to items. A cell that may not say what was meant is refused."""

import re
from collections.abc import Callable, Iterable, Iterator

from kg.errors import InputError
from kg.sources.authored.nodes import Context, Node, quoted
from kg.sources.authored.sheets.headers import Header, Row, trimmed

_NOTHING = {"-", "--", "\u2013", "\u2014", "n/a", "#n/a", "null", "(null)", "\\n", "(blank)", "<na>"}
_MAYBE_NOTHING = {"NA", "NaN", "nan", "None", "none"}
_PROSE = ("reason", "control", "evidence", "columns", "value")
_FORCED_TEXT = re.compile(r'="(.*)"')
_SPREADSHEET_ERROR = re.compile(r"#(?:[A-Z/0]+[!?]|#{2,})")
_ROUNDED = re.compile(r"\d(?:[.,]\d+)?E\+\d+")
_FLOATED = re.compile(r"\d+\.0")
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f]")
_MIDNIGHT = re.compile(r"[ T]0?0:00(?::00(?:\.0+)?)?$| 12:00(?::00)? AM$")


def items(header: Header, rows: Iterable[Row], context: Context, day: Callable[[str], str] = str) -> Iterator[Node]:
    for row in rows:
        cells = [trimmed(cell) for cell in row.cells]
        filled = [cell for cell in cells if cell]
        is_comment = cells[:1] == filled[:1] != [] and filled[0].startswith("# ")
        if not filled or is_comment or header.repeats(row):
            continue
        try:
            values = _values(header, cells, row.line, context)
            if "date" in values:
                # A spreadsheet gives every date a time.
                values["date"] = _MIDNIGHT.sub("", day(values["date"]))
            yield Node.of(header.layout.item(values), row.line)
        except InputError as error:
            context.fault(row.line, error.reason)


def _values(header: Header, cells: list[str], line: int, context: Context) -> dict[str, str]:
    width = max(place for place, heading in enumerate(header.row.cells, 1) if trimmed(heading))
    if any(cells[width:]):
        mend = "Put a cell that holds the delimiter in quotes, or give the column a heading."
        raise InputError(f"the row has more cells than the header's {width}. {mend}")
    values = {}
    for column, cell in zip(header.columns, cells, strict=False):
        if column and (value := _value(column, cell, line, context)):
            values[column] = value
    if empty := [column for column in header.layout.signature if column not in values]:
        if sum(map(bool, cells)) == 1:
            mend = "Fill it in, or remove it. A note may start with # and a space."
            raise InputError(f"the row has one cell, {quoted(''.join(cells))}, and no {empty[-1]}. {mend}")
        raise InputError(f"the row has no {' and no '.join(empty)}. Fill it in, or remove the row.")
    return values


def _value(column: str, cell: str, line: int, context: Context) -> str | None:
    if forced := _FORCED_TEXT.fullmatch(cell):
        return forced[1]
    if _SPREADSHEET_ERROR.fullmatch(cell):
        raise InputError(f"{column} is {cell}: a formula that failed or was never calculated. Put its value there.")
    if _ROUNDED.fullmatch(cell):
        raise InputError(f"{column} is {cell}: a spreadsheet has rounded it. Format the column as text, and retype it.")
    if "\n" in cell and column not in _PROSE:
        raise InputError(f"{column} runs over several lines. Remove the line break, or close an open quote.")
    if control := _CONTROL.search(cell.replace("\t", " ") if column in _PROSE else cell):
        raise InputError(f"{column} holds the control character {control[0]!r}. Remove it.")
    if column.endswith("snapshot") and _FLOATED.fullmatch(cell):
        context.warn("look-alike", line, f"{column} is {cell}, which is not the snapshot {cell[:-2]}. Is that meant?")
    if column != "value" and cell in _MAYBE_NOTHING:
        context.warn("empty-cell", line, f'{cell} is taken as an empty cell. If it is a name, write ="{cell}".')
        return None
    return None if cell.lower() in _NOTHING else cell
