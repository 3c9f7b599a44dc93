"""Notes in the log how a commit changes the tables that no other entry describes, so that the chain covers them too.

From format 2 on, the last entry but one of each commit is such a note. The first note lists all the rows. A note maps
`+table` and `-table` to the rows that were gained and lost, grouped by their first column.
"""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Iterator

from kg.errors import StoreError

_COLUMNS = {
    "families": ("id", "name"),
    "vouchers": ("family", "record"),
    "outdated": ("digest", "refusals"),
    "derivation": ("version",),
}
TABLES = tuple(_COLUMNS)
Note = dict[str, dict[str, list[int | str | None]]]


def _pair(table: str, row: str) -> str:
    """The SQL for a row's two values. A table of one column gets NULL as its second."""
    return ", ".join([*(f"{row}.{column}" for column in _COLUMNS[table]), "NULL"][:2])


def watch(db: sqlite3.Connection) -> None:
    """Have this connection collect its changes. A rollback forgets them with the rest."""
    db.execute("CREATE TEMP TABLE IF NOT EXISTS changed (name, first, second, step)")
    for table in TABLES:
        gain, loss = (
            f"INSERT INTO changed VALUES ('{table}', {_pair(table, row)}, {step});"
            for row, step in (("new", 1), ("old", -1))
        )
        for event, body in (("INSERT", gain), ("DELETE", loss), ("UPDATE", loss + gain)):
            trigger = f"{table}_{event} AFTER {event} ON main.{table} BEGIN {body} END"
            db.execute(f"CREATE TEMP TRIGGER IF NOT EXISTS {trigger}")


def changes(db: sqlite3.Connection) -> Note:
    """The net changes since the last call. A row that was deleted and put back is none."""
    query = "SELECT iif(sum(step) > 0, '+', '-') || name, first, second FROM changed GROUP BY name, 2, 3"
    note = _note(db.execute(f"{query} HAVING sum(step)"))
    forget(db)
    return note


def forget(db: sqlite3.Connection) -> None:
    if db.execute("SELECT 1 FROM temp.sqlite_master WHERE name = 'changed'").fetchone():
        db.execute("DELETE FROM changed")


def everything(db: sqlite3.Connection) -> Note:
    selects = (f"SELECT '+{table}', {_pair(table, table)} FROM {table}" for table in TABLES)
    return _note(db.execute(" UNION ALL ".join(selects)))


def _note(rows: sqlite3.Cursor) -> Note:
    note: Note = defaultdict(lambda: defaultdict(list))
    for name, first, second in rows:
        note[name][str(first)].append(second)
    return note


def statements(content: str, schema: str) -> Iterator[tuple[str, list[tuple[object, ...]]]]:
    """The SQL and its rows that apply a note to the tables of a schema. Losses come first."""
    for name, groups in sorted(json.loads(content).items(), reverse=True):
        if name[1:] not in _COLUMNS:
            raise StoreError(
                f"the journal has a table {name[1:]} from an unreleased version of its format. "
                "Nothing was changed. Use `kg export`, and ingest that into a new store."
            )
        table, columns = f"{schema}.{name[1:]}", _COLUMNS[name[1:]]
        rows = [(first, second)[: len(columns)] for first, seconds in groups.items() for second in seconds]
        if name.startswith("+"):
            yield f"INSERT OR REPLACE INTO {table} VALUES ({', '.join('?' * len(columns))})", rows
        else:
            yield f"DELETE FROM {table} WHERE {' AND '.join(f'{column} = ?' for column in columns)}", rows
