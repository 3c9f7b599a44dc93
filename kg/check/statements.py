"""The logic of a model: its statements' fingerprints, put together."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import sqlglot
from sqlglot import exp

from kg.check.logic import Faults, Reader, Relation
from kg.check.version import Model
from kg.sql.dialects import dialect_named
from kg.sql.parsing import quietly
from kg.sql.spelling import has_blanks, token_digest


@dataclass
class Logic:
    faults: Faults
    rows: list[object] = field(default_factory=list)
    columns: dict[str, list[object]] = field(default_factory=lambda: defaultdict(list))
    passes_on: set[tuple[str, str]] = field(default_factory=set)
    """The dropped columns that it loses too, through a star, each with the table that it came from."""
    is_open: bool = False
    """A star gives it further columns, whose names are not known."""
    as_text: list[str] = field(default_factory=list)
    """The statements that are no query. They are compared word by word, as a part of `rows`."""


def logic_of(model: Model, tables: Callable[[Sequence[str]], Relation], blanks: str) -> Logic:
    reader = Reader(tables, blanks)
    logic = Logic(reader.faults)
    for sql in model.code:
        try:
            with quietly():
                statement = sqlglot.parse_one(sql, dialect=dialect_named(model.dialect).name)
                is_read = _add(logic, statement, reader, tables)
        except Exception:
            # sqlglot's trees take more shapes than can be foreseen. Comparing the words is always safe.
            is_read = False
        logic.as_text += [] if is_read else [sql]
    logic.as_text += model.helpers
    logic.rows += ((token_digest(sql, model.dialect), blanks if has_blanks(sql) else "") for sql in logic.as_text)
    return logic


def _add(logic: Logic, statement: exp.Expr, reader: Reader, tables: Callable[[Sequence[str]], Relation]) -> bool:
    """False unless it is a query, or a statement that only stores a query's rows or lists a table's columns."""
    if isinstance(statement, exp.Query):
        _add_relation(logic, reader.query(statement), ())
        return True
    if not isinstance(statement, exp.Create | exp.Insert):
        return False
    listed = statement.this.expressions if isinstance(statement.this, exp.Schema) else []
    query = statement.expression
    if query is not None and not isinstance(query, exp.Query):
        return False
    names = [item.name.casefold() for item in listed if isinstance(item, exp.ColumnDef | exp.Identifier)]
    for item in listed:
        (logic.columns[item.name.casefold()] if item.name.casefold() in names else logic.rows).append(
            item.sql().lower()
        )
    if query is not None:
        query.set("with_", query.args.get("with_") or statement.args.get("with_"))
        relation = reader.query(query)
        is_insert = isinstance(statement, exp.Insert)
        width = len(names) or (is_insert and len(tables([part.name for part in statement.this.parts]).columns))
        logic.faults.uneven |= relation.rest is None and width not in (0, len(relation.columns))
        if is_insert and not names:
            # The columns go by their position, into a table whose names are not in this statement.
            logic.rows.append(relation.whole)
            relation = Relation(relation.rows)
        _add_relation(logic, relation, names)
    for part in ("this", "expression", "with_", "replace"):
        statement.set(part, None)
    logic.rows.append(sorted((name, repr(value)) for name, value in statement.args.items() if value))
    return True


def _add_relation(logic: Logic, relation: Relation, names: Sequence[str]) -> None:
    logic.rows += (relation.rows, relation.rest)
    logic.is_open |= relation.rest is not None
    logic.passes_on |= relation.dropped
    for at, (name, value) in enumerate(relation.columns):
        logic.columns[names[at] if at < len(names) else name].append(value.fingerprint)
