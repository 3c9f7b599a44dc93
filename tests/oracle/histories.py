"""Makes a seeded history by running it, and keeps what the database held along the way."""

from contextlib import closing
from dataclasses import dataclass, field
from random import Random

from tests.oracle.engine import SOURCES, Engine, Relation
from tests.oracle.statements import NAMES, Statement, Statements

_BY_FACETS = {"rebuild": 5, "rebuild_from_itself": 1, "append": 3, "merge": 1, "update_some": 1, "delete_some": 1}
_BY_FACETS |= {"truncate": 2, "drop": 2, "rename": 2, "swap": 1, "add_or_drop_column": 1}
OPERATIONS = {
    "sql": _BY_FACETS | {"view": 5, "update_all": 2, "create_if_absent": 1, "add_or_drop_column": 2},
    "facets": _BY_FACETS,
}
"""The operations that each kind of event can express, with their weights."""
FORMS = (*OPERATIONS, "dbt")
_ATTEMPTS = 10


@dataclass
class Attempt:
    minute: int
    """It starts then, and is over three minutes later."""
    before: dict[str, Relation]
    statements: list[Statement] = field(default_factory=list)
    states: list[dict[str, Relation]] = field(default_factory=list)
    """After each statement that succeeded."""
    ends: tuple[str, ...] = ("COMPLETE",)
    former_names: dict[str, str] = field(default_factory=dict)
    """Afterwards: the names that a rename left free, each with what its table is called now."""
    future_names: dict[str, str] = field(default_factory=dict)
    """Afterwards: the names, not used so far, that a later rename gives, each with what its table is called now."""

    @property
    def after(self):
        return self.states[-1] if self.states else self.before

    @property
    def failed_midway(self):
        return "FAIL" in self.ends and len(self.statements) > 1


@dataclass
class Run:
    name: str
    full_refresh: bool = False
    attempts: list[Attempt] = field(default_factory=list)


class History:
    def __init__(self, connection, seed, form):
        self.seed, self.form, self.database = seed, form, f"{form}_{seed}"
        self.runs, self.attempts = [], []
        self._random, self._former_names = Random(self.database), {}
        with closing(Engine(connection, self.database)) as self._engine:
            self._draw = Statements(self._random, self._engine)
            self.full = self._draw.full
            while len(self.attempts) < _ATTEMPTS:
                self._build() if form == "dbt" else self._operate()
        self._trace_names_back()

    def run_id(self, run):
        return f"{self.database}-{run.name}"

    def __str__(self):
        lines = [f"seed {self.seed}, form {self.form}"]
        for run in self.runs:
            for attempt in run.attempts:
                model = f" {attempt.statements[-1].materialized}" * (self.form == "dbt")
                how = model + " --full-refresh" * run.full_refresh
                lines.append(f"  -- {run.name}{how}, minute {attempt.minute}: {' then '.join(attempt.ends)}")
                lines += [f"  {statement.sql};".replace(self.full(""), "") for statement in attempt.statements]
        return "\n".join(lines)

    def _begin_run(self, full_refresh=False):
        self.runs.append(Run(f"r{len(self.runs)}", full_refresh))
        self._engine.mark((*SOURCES, *NAMES), self.runs[-1].name)

    def _build(self):
        self._begin_run(self._random.random() < 0.2)
        for name in sorted(self._random.sample(NAMES, self._random.randint(1, 3))):
            self._draw.failing = self._random.random() < 0.1
            self._attempt(self._draw.model(name, self.runs[-1].full_refresh))

    def _operations(self, number):
        weights = OPERATIONS[self.form]
        for name in self._random.choices(list(weights), list(weights.values()), k=number):
            yield from getattr(self._draw, name if len(self.attempts) > 1 else "rebuild")()

    def _failure(self, after):
        yield from self._operations(after)
        self._draw.failing = True
        yield from self._random.choice((self._draw.rebuild, self._draw.append, self._draw.merge))()
        self._draw.failing = False

    def _operate(self):
        """A run of an orchestrator has several tasks, each with a script. Spark reports each statement as a run."""
        if self.form == "facets":
            for statement in self._failure(0) if self._random.random() < 0.12 else self._operations(1):
                self._begin_run()
                self._attempt([statement])
            return
        self._begin_run()
        for _ in range(self._random.randint(1, 3)):
            if self._random.random() < 0.12:
                self._attempt(self._failure(after=int(self._random.random() < 0.15)))
            else:
                self._attempt(self._operations(self._random.choice((1, 1, 1, 2, 3))))
        if not self.runs[-1].attempts:
            self.runs.pop()

    def _attempt(self, statements):
        attempt = Attempt(10 * len(self.attempts), self._engine.state)
        for statement in statements:
            attempt.statements.append(statement)
            if not self._engine.run(statement.sql, [statement.target], self.runs[-1].name):
                conflicting = self.form != "dbt" and self._random.random() < 0.5
                attempt.ends = ("FAIL", "COMPLETE") if conflicting else ("FAIL",)
                break
            attempt.states.append(self._engine.state)
            self._follow_names(statement)
        self._draw.failing = False
        if attempt.statements:
            attempt.former_names = self._former_names
            self.runs[-1].attempts.append(attempt)
            self.attempts.append(attempt)

    def _trace_names_back(self):
        steps = [
            (attempt, statement, before)
            for attempt in self.attempts
            for statement, before, _ in zip(
                attempt.statements, [attempt.before, *attempt.states], attempt.states, strict=False
            )
        ]
        names = {}
        for attempt in reversed(self.attempts):
            attempt.future_names = names
            while steps and steps[-1][0] is attempt:
                _, statement, before = steps.pop()
                if old := statement.renamed_from:
                    new = statement.target
                    names = names if any(new in state for _, _, state in steps) else names | {new: new}
                    names = {name: old if now == new else now for name, now in names.items()}
                names = {name: now for name, now in names.items() if now in before}

    def _follow_names(self, statement):
        names, state = dict(self._former_names), self._engine.state
        if old := statement.renamed_from:
            names = {name: statement.target if now == old else now for name, now in (names | {old: old}).items()}
        self._former_names = {name: now for name, now in names.items() if name not in state and now in state}
