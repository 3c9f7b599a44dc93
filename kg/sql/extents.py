"""Tells how much of its table a statement replaces: all the rows, some, or none."""

from typing import NamedTuple

from sqlglot import exp

from kg.model.codes import Effect
from kg.sql.session import Place, Session

_MANY_FILES = frozenset({"PARTITION_BY", "PER_THREAD_OUTPUT", "FILE_SIZE_BYTES", "ROW_GROUPS_PER_FILE", "APPEND"})


class Extent(NamedTuple):
    """What a statement does to the earlier contents. The fields are those of `TableChange`."""

    effect: Effect
    certain: bool = True
    if_absent: bool = False
    removes_rows: bool = False
    sets: tuple[str, ...] = ()
    bare_query: bool = False
    assigns: tuple[str, ...] = ()


APPEND = Extent(Effect.APPEND)
REPLACE = Extent(Effect.REPLACE)
UPDATE = Extent(Effect.UPDATE)
UNKNOWN = Extent(Effect.UNKNOWN)
DROP = Extent(Effect.DROP)
VIEW = Extent(Effect.VIEW)
REMOVE_SOME = Extent(Effect.UPDATE, removes_rows=True)


def of_insert(node: exp.Expr, place: Place, session: Session) -> Extent:
    table = node.this.this if isinstance(node.this, exp.Schema) else node.this
    partition = table.args.get("partition") or node.args.get("partition")
    if condition := node.args.get("where"):
        return REPLACE if _is_true(condition) and not partition else REMOVE_SOME
    if node.args.get("overwrite"):
        if partition:
            return REMOVE_SOME
        # An engine may overwrite only the partitions that the query gave rows for.
        dynamic = session.dynamic_overwrite
        return REPLACE._replace(certain=not session.partitioned.get(place.table, dynamic) or dynamic is False)
    if node.args.get("using") or str(node.args.get("alternative")).upper() == "REPLACE":
        return REMOVE_SOME
    conflict = node.args.get("conflict")
    return UPDATE if conflict and conflict.expressions else APPEND


def of_merge(node: exp.Expr) -> Extent:
    actions = (when.args["then"] for when in node.args["whens"].expressions)
    return REMOVE_SOME if any(isinstance(a, exp.Var) and a.name.upper() == "DELETE" for a in actions) else UPDATE


def of_emptying(table: exp.Expr) -> Extent:
    """ONLY spares the tables that inherit from this one, and their rows are read under its name."""
    return REPLACE._replace(certain=not table.args.get("only"))


def of_export(node: exp.Expr, file: Place) -> Extent:
    """One file is written whole. A stage or a folder may keep the files that it had."""
    options = {option.name.upper() for option in node.args.get("params") or ()}
    return UNKNOWN if node.args.get("kind") or options & _MANY_FILES or str(file.table)[0] == "@" else REPLACE


def takes_every_row(node: exp.Expr) -> bool:
    """Whether nothing in an UPDATE or DELETE of one table narrows it."""
    condition = node.args.get("where")
    tables = [node.this, *(node.args.get("tables") or ())]
    narrowed = node.args.get("limit") or any(table and table.args.get("partition") for table in tables)
    return not narrowed and (not condition or _is_true(condition.this))


def _is_true(condition: exp.Expr) -> bool:
    """Strings are redacted, so two of them are never known to be equal."""
    condition = condition.unnest()
    if isinstance(condition, exp.And | exp.Or):
        return (all if isinstance(condition, exp.And) else any)(map(_is_true, condition.flatten()))
    if isinstance(condition, exp.EQ):
        return bool(condition.this.is_int and condition.this == condition.expression)
    return condition == exp.true() or condition == exp.Literal.number(1)
