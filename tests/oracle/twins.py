"""Runs a history again in each other way that gives the same reports. No sound answer can tell such twins apart.

A twin differs in up to three ways, all of which real producers hide:
- An attempt that failed got further, or less far: it failed after its last commit, or in an earlier statement. The
  schemas in its events may be those of any moment within it.
- Spark's CREATE or OVERWRITE of a table that was there added a partition, and kept the other rows.
- A Spark write that lists no input and no effect took rows from the sources, by means that the listener does not see.
"""

from contextlib import closing
from dataclasses import replace
from itertools import product

from tests.oracle import reports
from tests.oracle.engine import SOURCES, TRAIL, Engine
from tests.oracle.histories import Attempt, History
from tests.oracle.statements import FAILING

FAILURE, OVERWRITE, NO_INPUT = "a failed attempt", "Spark's OVERWRITE", "a write with no input"
DOUBTS = (FAILURE, OVERWRITE, NO_INPUT)
"""Each twin has one, and may also differ in the ways before it."""


def twins(connection, history):
    failed = [attempt for attempt in history.attempts if "FAIL" in attempt.ends]
    # A dbt model is its last statement.
    choices = [range(2 if history.form == "dbt" else len(attempt.statements) + 1) for attempt in failed]
    found = []
    for doubt in DOUBTS if history.form == "facets" else DOUBTS[: len(failed[:1])]:
        for numbers in product(*choices):
            twin = Twin(connection, history, doubt, dict(zip((one.minute for one in failed), numbers, strict=True)))
            found += [twin] if twin.has_the_same_reports else []
    return found


class Twin(History):
    def __init__(self, connection, history, doubt, committed):
        """`committed` says how many statements took effect in each failed attempt, by its minute."""
        self.seed, self.form, self.database, self.full = history.seed, history.form, history.database, history.full
        self.runs, self.attempts, self._former_names = [], [], {}
        self.doubt, self._committed = doubt, committed
        with closing(Engine(connection, self.database)) as self._engine:
            self.has_the_same_reports = all(self._repeat(history, run) for run in history.runs)
        self._trace_names_back()

    def _repeat(self, history, run):
        self.runs.append(replace(run, attempts=[]))
        for attempt in run.attempts:
            statements = attempt.statements[-1:] if self.form == "dbt" else attempt.statements
            own = Attempt(attempt.minute, self._engine.state, statements, ends=attempt.ends)
            for statement in statements[: self._committed.get(attempt.minute)]:
                steps = (sql.replace(FAILING, "") for sql in self._carried_out(statement, run))
                if not all(self._engine.run(sql, [statement.target], run.name) for sql in steps):
                    return False
                own.states.append(self._engine.state)
                self._follow_names(statement)
            own.former_names = self._former_names
            self.attempts.append(own)
            if self.form != "dbt" and not self._is_reported_alike(history, run, attempt, own):
                return False
        return True

    def _is_reported_alike(self, history, run, attempt, own):
        def events(one):
            return list(reports.EVENTS[self.form](history, replace(run, attempts=[one])))

        earlier = range(len(own.states)) if "FAIL" in own.ends else ()
        return events(attempt) in map(events, [own, *(replace(own, states=own.states[:n]) for n in earlier)])

    def _carried_out(self, statement, run):
        """The SQL that gives the statement's report, with the tables as they are in this twin."""
        name, there = self.full(statement.target), self._engine.state.get(statement.target)
        if self.form == "dbt":
            return _built(statement, name, there, run.full_refresh)
        if self.doubt != FAILURE and there and statement.lifecycle in ("CREATE", "OVERWRITE"):
            kept = ", ".join(column for column in statement.fields if column in ("n", *there.words))
            rows = f"FROM ({statement.select}) UNION ALL BY NAME SELECT {kept} FROM {name}"
            return [f"CREATE OR REPLACE TABLE {name} AS {rows}"]
        if self.doubt == NO_INPUT and there and not (statement.lifecycle or statement.fields):
            cells = ", ".join(TRAIL if column == TRAIL else "concat(a, b)" for column in there.words)
            return [f"INSERT INTO {name} SELECT n, {cells} FROM {self.full(source)}" for source in SOURCES]
        return [statement.sql]


def _built(model, name, there, full_refresh):
    """dbt looks at what is there, and its reports do not say what it found."""
    is_view = model.materialized == "view"
    if model.materialized == "incremental" and there and not there.is_view and not full_refresh:
        columns = ", ".join(("n", *there.words))
        return [f"INSERT INTO {name} ({columns}) SELECT {columns} FROM ({model.select})"]
    dropped = [f"DROP {'TABLE' if is_view else 'VIEW'} {name}"] if there and there.is_view != is_view else []
    return [*dropped, f"CREATE OR REPLACE {'VIEW' if is_view else 'TABLE'} {name} AS {model.select}"]
