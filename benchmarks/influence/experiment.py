"""Finds which input columns influence which columns of a result, by running the SQL."""

import random
import re
import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import duckdb

Parts: TypeAlias = tuple[str, ...]
Source: TypeAlias = tuple[Parts, str]
ROWS = "*"
"""Stands for whole rows, which can change while each column keeps the same values."""
_Result: TypeAlias = dict[str, Counter[str]]
_ROW_COUNT = 8
_MOST_ROWS = 20_000
_SHUFFLES = 3
_MOST_SECONDS = 5
"""A query that runs longer is stopped, and shows nothing."""


@dataclass(frozen=True)
class Subject:
    sql: str
    tables: Mapping[Parts, Mapping[str, str]]
    """The type of each column of each input."""
    changes: Parts | None = None
    """The table that it changes, if it is not a query."""
    texts: Sequence[str] = ("1", "2", "3", "x,y")
    """The values of text columns."""


@dataclass
class Findings:
    influences: set[tuple[Source, str]] = field(default_factory=set)
    ran: bool = False
    unsteady: bool = False
    """Some column changed with the order of the input rows, or from one run to the next, and was left out."""


def quoted(*parts: str) -> str:
    return ".".join('"' + part.replace('"', '""') + '"' for part in parts)


def connect() -> duckdb.DuckDBPyConnection:
    settings = {
        "threads": 1,
        # A query that outgrows this fails, and does not spill into the working directory.
        "memory_limit": "300MB",
        "temp_directory": "",
        "autoinstall_known_extensions": False,
    }
    return duckdb.connect(config=settings).execute("set enable_external_access = false")


def observe(engine: duckdb.DuckDBPyConnection, subject: Subject, chance: random.Random, rounds: int) -> Findings:
    """Each round has new rows. Their values come from small ranges, so that joins match and rows repeat."""
    findings = Findings()
    for _ in range(rounds):
        _Round(engine, subject, chance).run(findings)
    return findings


class _Round:
    def __init__(self, engine: duckdb.DuckDBPyConnection, subject: Subject, chance: random.Random) -> None:
        self.engine, self.subject, self.chance = engine, subject, chance
        self.data = {
            table: {name: self._column(kind) for name, kind in columns.items()}
            for table, columns in subject.tables.items()
        }

    def run(self, findings: Findings) -> None:
        self._load_all(shuffled=False)
        if (before := self._result()) is None:
            return
        findings.ran = True
        changed: set[tuple[Source, str]] = set()
        for table, columns in self.subject.tables.items():
            for name, kind in columns.items():
                kept, self.data[table][name] = self.data[table][name], self._column(kind)
                self._load(table)
                after = self._result()
                changed |= {((table, name), column) for column in _differences(before, after)}
                self.data[table][name] = kept
            self._load(table)
        # A tie, a clock or a random number changes a result although no value changed.
        unsteady: set[str] = set()
        for _ in range(_SHUFFLES):
            self._load_all(shuffled=True)
            unsteady |= _differences(before, self._result())
        findings.unsteady |= bool(unsteady)
        findings.influences |= {(source, column) for source, column in changed if column not in unsteady}

    def _column(self, kind: str) -> list[str]:
        return ["null" if self.chance.random() < 0.12 else self._literal(kind.upper()) for _ in range(_ROW_COUNT)]

    def _literal(self, kind: str) -> str:
        number = self.chance.randint(1, 3)
        if kind.endswith("[]"):
            return f"[{', '.join(self._literal(kind[:-2]) for _ in range(self.chance.randint(0, 3)))}]"
        if kind.startswith("STRUCT"):
            fields = re.findall(r"(\w+) (\w+)", kind.partition("(")[2])
            return "{" + ", ".join(f"{name}: {self._literal(inner)}" for name, inner in fields) + "}"
        if kind == "JSON":
            return _text("{" + ", ".join(f'"{text}": {self.chance.randint(1, 3)}' for text in self._keys()) + "}")
        if kind.startswith(("DATE", "TIMESTAMP")):
            return f"'2024-0{number}-0{self.chance.randint(1, 2)} 0{self.chance.randint(0, 9)}:00:00'"
        if kind == "BOOLEAN":
            return str(number == 1)
        return _text(self.chance.choice(self.subject.texts)) if "CHAR" in kind or kind == "TEXT" else str(number)

    def _keys(self) -> list[str]:
        return sorted({word for text in self.subject.texts for word in re.findall(r"\w+", text)})

    def _load_all(self, *, shuffled: bool) -> None:
        for table, columns in self.data.items():
            if shuffled:
                order = self.chance.sample(range(_ROW_COUNT), _ROW_COUNT)
                self.data[table] = {name: [values[at] for at in order] for name, values in columns.items()}
            self._load(table)

    def _load(self, table: Parts) -> None:
        columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in self.subject.tables[table].items())
        rows = ", ".join(f"({', '.join(row)})" for row in zip(*self.data[table].values(), strict=True))
        name = quoted(*table)
        self.engine.execute(f"create or replace table {name} ({columns}); insert into {name} values {rows}")

    def _result(self) -> _Result | None:
        sql, changes = self.subject.sql, self.subject.changes
        limit = threading.Timer(_MOST_SECONDS, self.engine.interrupt)
        limit.start()
        try:
            cursor = self.engine.execute(f"{sql}; from {quoted(*changes)}" if changes else _as_text(sql))
            names, rows = [column[0].lower() for column in cursor.description], cursor.fetchmany(_MOST_ROWS + 1)
        except duckdb.Error:
            return None
        finally:
            limit.cancel()
            limit.join()
            if changes:
                self._load(changes)
        if len(rows) > _MOST_ROWS:
            return None
        result = {name: Counter(_cell(row[at]) for row in rows) for at, name in enumerate(names)}
        return {**result, ROWS: Counter(repr(list(map(_cell, row))) for row in rows)}


def _as_text(query: str) -> str:
    """Python has no type for some of DuckDB's values."""
    return f"select columns(*)::varchar from (\n{query.strip().rstrip(';')}\n)"


def _cell(value: Any) -> str:
    """The last digits of a sum depend on the order of its terms."""
    return re.sub(r"(\.\d{8})\d+", r"\1", str(value))


def _text(value: str) -> str:
    return "'" + value.replace("'", "''") + "'"


def _differences(before: _Result, after: _Result | None) -> set[str]:
    """A run that fails shows nothing."""
    return {name for name in before if after is not None and before[name] != after.get(name)}
