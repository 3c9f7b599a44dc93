"""Whole queries: CTEs, set operations and brackets around the SELECTs."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from kg.model.codes import Subtype
from kg.sql.pivots import pivoted
from kg.sql.relations import Relation, UnsupportedError, numbered, opaque, stacked, stacked_by_name
from kg.sql.scope import Scope
from kg.sql.selects import ordering, repeats_matter, select
from kg.sql.sources import alias_of, holding, values_relation, with_sources

Modify = Callable[[exp.Expr, Scope], Relation]

_ALWAYS_RECURSIVE = frozenset({"tsql", "oracle", "snowflake", "sqlite"})


def query(node: exp.Expr, scope: Scope, modify: Modify) -> Relation:
    """The result of a query. `modify` carries out an INSERT, UPDATE or DELETE that stands in for one."""
    scope.session.spend()
    scope = with_ctes(node, scope)
    if isinstance(node, exp.Select):
        result = select(node, scope)
        return numbered(result) if scope.session.dialect.name == "duckdb" else result
    if isinstance(node, exp.Values):
        return values_relation(node, scope)
    if isinstance(node, exp.Insert | exp.Update | exp.Delete | exp.Merge):
        return modify(node, scope)
    if isinstance(node, exp.Table):
        return with_sources(scope.inner(), node).joined
    if isinstance(node, exp.Pivot):
        result = pivoted(node, with_sources(scope.inner(), node.this))
    elif isinstance(node, exp.SetOperation):
        result = _set_operations(node, scope)
    elif isinstance(node, exp.Subquery | exp.Paren):
        result = scope.query(node.this, scope)
    else:
        return opaque("a kind of query is not supported")
    return result.with_rows(ordering(node, result, holding(scope.inner(), (), result)))


def with_ctes(node: exp.Expr, scope: Scope) -> Scope:
    """Each CTE is evaluated once, in order, so a chain of them costs neither recursion nor repetition."""
    clause = node.args.get("with_")
    if not clause:
        return scope
    ctes = dict(scope.ctes)
    scope = replace(scope, ctes=ctes)
    recursive = clause.args.get("recursive") or scope.session.dialect.name in _ALWAYS_RECURSIVE
    keys = [scope.session.name(cte.args["alias"].this).normalised for cte in clause.expressions]
    if clause.args.get("recursive"):
        ctes.update(dict.fromkeys(keys, opaque("a recursive CTE is read before it is defined")))
    for key, cte in zip(keys, clause.expressions, strict=True):
        columns = alias_of(cte, scope)[1]
        branches = _branches(cte.this.unnest()) if recursive else []
        if len(branches) > 1 and _mentions(branches[1:], key, scope) and not _mentions(branches[:1], key, scope):
            ctes[key] = scope.query(branches[0], with_ctes(cte.this, scope)).renamed(columns)
            # Each round can only add origins, of which there are finitely many.
            while (wider := scope.query(cte.this, scope).renamed(columns)) != ctes[key]:
                ctes[key] = wider
        else:
            ctes[key] = scope.query(cte.this, scope).renamed(columns)
    return scope


def _branches(node: exp.Expr) -> list[exp.Expr]:
    later: list[exp.Expr] = []
    while isinstance(node, exp.SetOperation):
        later.append(node.expression)
        node = node.this
    return [node, *reversed(later)]


def _mentions(nodes: list[exp.Expr], key: str, scope: Scope) -> bool:
    tables = (t for node in nodes for t in node.find_all(exp.Table) if isinstance(t.this, exp.Identifier))
    return any(not table.db and scope.session.name(table.this).normalised == key for table in tables)


def _set_operations(node: exp.SetOperation, scope: Scope) -> Relation:
    first, *others = _branches(node)
    result = scope.query(first, scope)
    for branch in others:
        operation, other = branch.parent, scope.query(branch, scope)
        if operation is None:
            raise UnsupportedError("a kind of query is not supported")
        sides = result, other
        if isinstance(operation, exp.Except):
            result = result.with_rows(other.rows, *(side.compared(Subtype.FILTER, "EXCEPT") for side in sides))
            continue
        result = stacked_by_name(*sides) if operation.args.get("by_name") else stacked(*sides)
        if isinstance(operation, exp.Intersect):
            result = result.with_rows(*(side.compared(Subtype.FILTER, "INTERSECT") for side in sides))
        elif operation.args.get("distinct") is not False and repeats_matter(node):
            result = result.with_rows(*(side.compared(Subtype.GROUP_BY, "UNION") for side in sides))
    return result
