"""Decides what a call of a function gives. Every call that is not of a built-in function is resolved here."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from kg.model.codes import Subtype
from kg.sql.builtins import builtin_names, is_builtin
from kg.sql.mentions import mentioned
from kg.sql.names import Name
from kg.sql.relations import Relation, opaque
from kg.sql.results import UNSEEN
from kg.sql.routines import Routine, body_of
from kg.sql.scope import Scope
from kg.sql.values import CONSTANT, Value, blurred, combined, unresolved

_READS = re.compile(r"\b(from|table|execute)\b", re.IGNORECASE)


class Call(NamedTuple):
    path: tuple[Name, ...]
    """The function's name, after its schema if the call gives one."""
    node: exp.Expr
    arguments: Sequence[Value]
    """In the order of the call. The `x` of DuckDB's `x.f(y)` comes first."""

    @property
    def name(self) -> str:
        return ".".join(name.text for name in self.path)


def path_of(node: exp.Expr, qualifier: Sequence[exp.Expr], scope: Scope) -> tuple[Name, ...]:
    """The name under which a function is called."""
    case = scope.session.dialect.tables
    if isinstance(node, exp.Anonymous):
        name = Name(node.name, isinstance(node.this, exp.Identifier) and node.this.quoted, case)
    else:
        name = Name(node.meta.get("called_as", node.key), False, case)
    return (*(Name(part.name, bool(part.args.get("quoted")), case) for part in qualifier), name)


def is_users(path: Sequence[Name], scope: Scope) -> bool:
    """Whether the name stands for a function that somebody defined, and not for one of the dialect's own."""
    return not is_builtin(path, scope.session.dialect)


def computes_only(routine: Routine) -> bool:
    """Whether a function's body is known, names no table, and calls only the dialect's own functions."""
    body = body_of(routine) if routine.sql else ""
    return bool(body) and not _READS.search(body) and mentioned(body) <= builtin_names(routine.dialect)


def as_value(rows: Relation) -> Value:
    """One of these rows as a value, such as a variable holds."""
    value = rows.shown[0].value if len(rows.shown) == 1 and rows.is_closed else rows.whole_row()
    return value if rows.rows == CONSTANT else combined([value, rows.rows])


def _followed(call: Call, scope: Scope) -> Relation | None:
    return scope.session.call(tuple(name.text.lower() for name in call.path), call.node, call.arguments, scope)


def value_of(call: Call, scope: Scope) -> Value:
    """The result of a user's function. Where its body is not known, its arguments and any table may flow into it."""
    if (rows := _followed(call, scope)) is not None:
        return as_value(rows).through(Subtype.TRANSFORMATION, keep_fields=True)
    value = combined(call.arguments).through(Subtype.TRANSFORMATION, None)
    return blurred(combined([value, unresolved(f"the function {call.name} {UNSEEN}")]), call.arguments)


def rows_of(call: Call, scope: Scope) -> Relation:
    """The result of a user's function in a FROM clause."""
    if (rows := _followed(call, scope)) is not None:
        return rows
    return opaque(
        f"the table function {call.name} may read tables that the SQL does not name", combined(call.arguments)
    )
