"""Runs statements in DuckDB, and looks where the values went. Nothing here knows what a statement means.

A cell holds words that end in `;`. Each column of a source starts with a word of its own, such as `s0.a`. Between
statements, unreported, each cell also gains a word for the run and the place that it is in, such as `r2:t1.a`.
"""

from typing import NamedTuple

import duckdb

SOURCES = ("s0", "s1", "s2")
TRAIL = "k"
"""Every statement that reads a table carries this column over, so it shows where a table as a whole came from."""
ROWS = 5
"""Each source has so many rows, numbered from 0 in the column `n`."""


class Relation(NamedTuple):
    is_view: bool
    words: dict[str, set[str]] | None
    """By column, without `n`. None for a view that cannot be read."""
    has_rows: bool = False


class Engine:
    def __init__(self, connection, database):
        self._db, self.database = connection, database
        self._db.execute(f"ATTACH ':memory:' AS {database}; USE {database}")
        for name in SOURCES:
            cells = ", ".join(f"'{name}.{column};' AS {column}" for column in (TRAIL, "a", "b"))
            self._db.execute(f"CREATE TABLE {name} AS SELECT range AS n, {cells} FROM range({ROWS})")
        self.state = {name: self._read(name, False) for name in SOURCES}

    def close(self):
        self._db.execute(f"USE memory; DETACH {self.database}")

    def run(self, sql, touched, run):
        """Whether the statement succeeded. `touched` are the names that it can have changed."""
        # DuckDB lets a later branch of an INSERT read the rows that an earlier one added. A sort holds them all back.
        held_back = " ORDER BY n" * (sql.startswith("INSERT") and "UNION ALL" in sql)
        try:
            self._db.execute(sql + held_back)
        except duckdb.ParserException:
            raise
        except duckdb.Error:
            return False
        tables = {name for (name,) in self._db.execute("SHOW TABLES").fetchall()}
        query = "SELECT view_name FROM duckdb_views() WHERE database_name = ?"
        changes_kinds = "VIEW" in sql
        views = {name for name, relation in self.state.items() if relation.is_view}
        views = {name for (name,) in self._db.execute(query, [self.database]).fetchall()} if changes_kinds else views
        self.state = {
            name: self._read(name, name in views) if name in views or name in touched else self.state[name]
            for name in sorted(tables)
        }
        self.mark(touched, run)
        return True

    def mark(self, names, run):
        for name in names:
            if (relation := self.state.get(name)) and not relation.is_view and relation.has_rows:
                distinct = "array_to_string(list_distinct(string_split({}, ';')), ';')"
                cells = (f"{c} = concat({distinct.format(c)}, ';{run}:{name}.{c};')" for c in relation.words)
                self._db.execute(f"UPDATE {name} SET {', '.join(cells)}")

    def _read(self, name, is_view):
        try:
            result = self._db.execute(f"SELECT * EXCLUDE (n) FROM {name}")
        except duckdb.Error:
            assert is_view
            return Relation(True, None)
        columns, rows = [column[0] for column in result.description], result.fetchall()
        words = {c: {word for row in rows for word in (row[i] or "").split(";")} for i, c in enumerate(columns)}
        return Relation(is_view, words, bool(rows))
