"""Builds a query's scope from its FROM clause and joins."""

from collections.abc import Iterable
from dataclasses import replace

from sqlglot import exp

from kg.model.codes import Subtype
from kg.sql.copies import receiving, with_copies
from kg.sql.expressions import evaluate, steer
from kg.sql.names import Name
from kg.sql.pivots import pivoted
from kg.sql.relations import Column, Item, Relation, opaque
from kg.sql.results import TIME_TRAVEL, UNLISTED
from kg.sql.scope import Scope, Source
from kg.sql.table_functions import called, elements
from kg.sql.values import Value, combined, one_of, unresolved

_OF_TIME = ("version", "when", "changes")
"""The parser's names for AS OF, for AT or BEFORE, and for CHANGES."""


def with_sources(scope: Scope, node: exp.Expr, target: exp.Expr | None = None) -> Scope:
    """The scope with one more item of a FROM clause. `target` is the table whose rows a statement changes."""
    return _merged(scope, _item(node, scope, target))


def with_joins(scope: Scope, node: exp.Expr, target: exp.Expr | None = None) -> Scope:
    """The scope with the joins and lateral views that hang on a node."""
    for join in node.args.get("joins") or ():
        scope = _pivots(_join(scope, join, target), join)
    for lateral in node.args.get("laterals") or ():
        scope = with_sources(scope, lateral)
    return scope


def holding(scope: Scope, names: tuple[str, ...], relation: Relation) -> Scope:
    return replace(scope, sources=(Source(names, relation),), joined=relation)


def values_relation(node: exp.Values, scope: Scope) -> Relation:
    rows = [row.expressions if isinstance(row, exp.Tuple) else [row] for row in node.expressions]
    columns = (one_of(evaluate(cell, scope) for cell in cells) for cells in zip(*rows, strict=False))
    spark = scope.session.dialect.name in ("spark", "databricks")
    prefix = Name("col" if spark else "column", False, scope.session.dialect.columns).stored
    return Relation(tuple(Column(f"{prefix}{i}", value) for i, value in enumerate(columns, 1)))


def alias_of(node: exp.Expr, scope: Scope) -> tuple[str | None, list[str]]:
    alias = node.args.get("alias")
    if not isinstance(alias, exp.TableAlias):
        return None, []
    name = scope.session.name
    return name(alias.this).stored if alias.this else None, [name(c).stored for c in alias.columns]


def _merged(left: Scope, right: Scope) -> Scope:
    rows = combined([left.joined.rows, right.joined.rows])
    joined = Relation(left.joined.items + right.joined.items, rows)
    return replace(left, sources=left.sources + right.sources, joined=joined)


def _item(node: exp.Expr, before: Scope, target: exp.Expr | None) -> Scope:
    """A scope that holds this item alone. It may read from what came `before` it, if it is lateral."""
    empty = replace(before, sources=(), joined=Relation())
    alias, columns = alias_of(node, before)
    if isinstance(node, exp.Subquery) and _is_bracketed_join(node):
        scope = _item(node.this, before, target)
        scope = holding(scope, (alias,), scope.joined.renamed(columns)) if alias else scope
    else:
        if not alias and isinstance(node, exp.Lateral):
            alias, columns = alias_of(node.this, before)
        relation = _relation(node, alias, columns, before, in_place=node is target)
        parts = node.parts if isinstance(node, exp.Table) else []
        names = tuple(before.session.name(part).stored for part in parts if isinstance(part, exp.Identifier))
        if isinstance(node, exp.Unnest) and before.session.dialect.name == "bigquery":
            # Only a star needs the element as a table; a dotted name reads a field of it.
            names = ()
        scope = holding(empty, (alias,) if alias else names, relation)
    if (sample := node.args.get("sample")) and (bucket := sample.args.get("bucket_field")):
        key = exp.Column(this=bucket.copy()) if isinstance(bucket, exp.Identifier) else bucket
        scope = replace(scope, joined=scope.joined.with_rows(steer([key], Subtype.FILTER, scope)))
    return with_joins(_pivots(scope, node), node, target)


def _is_bracketed_join(node: exp.Subquery) -> bool:
    inner = node.this
    if isinstance(inner, exp.Subquery):
        return bool(inner.args.get("joins")) or _is_bracketed_join(inner)
    return isinstance(inner, exp.Table)


def _relation(node: exp.Expr, alias: str | None, columns: list[str], before: Scope, *, in_place: bool) -> Relation:
    inner = node if isinstance(node, exp.Values | exp.Unnest) else node.this
    if isinstance(node, exp.Subquery):
        # Only DuckDB lets a derived table see its neighbours without LATERAL.
        sees = before if before.session.dialect.name == "duckdb" and _qualifies(node, before) else None
        return before.query(inner, sees or replace(before, sources=(), joined=Relation())).renamed(columns)
    if isinstance(inner, exp.Query):
        return before.query(inner, before).renamed(columns)
    if isinstance(inner, exp.Values):
        return values_relation(inner, before).renamed(columns)
    is_name = isinstance(inner, exp.DynamicIdentifier | exp.Literal | exp.Identifier | exp.Var | exp.Parameter)
    if is_name or (isinstance(inner, exp.Dot) and isinstance(inner.expression, exp.Identifier)):
        return _table(node, alias, before, in_place=in_place).renamed(columns)
    if isinstance(inner, exp.Expr):
        return called(inner, alias, columns, before)
    return opaque("a kind of FROM item is not supported")


def _qualifies(node: exp.Expr, before: Scope) -> bool:
    names = {source.names[-1].lower() for source in before.sources if source.names}
    return bool(names) and any(column.table.lower() in names for column in node.find_all(exp.Column))


def _table(node: exp.Expr, alias: str | None, scope: Scope, *, in_place: bool) -> Relation:
    session = scope.session
    if isinstance(node, exp.Table) and all(isinstance(part, exp.Identifier) for part in node.parts):
        path = [session.name(part) for part in node.parts]
        if len(path) == 1 and not node.this.args.get("temporary") and path[0].normalised in scope.ctes:
            return scope.ctes[path[0].normalised]
        if len(path) == 1 and path[0].text.lower() == "dual" and not session.place(node).table.in_catalog:
            return Relation()
        if len(path) > 1 and _is_array(path, node, scope):
            array = scope.resolve(path).through(Subtype.TRANSFORMATION, keep_fields=True)
            return Relation(tuple(elements(array, alias or path[-1].stored, scope)), array.steering(Subtype.JOIN))
    place = session.place(node)
    temporary = session.temporaries.get(place.table)
    if temporary and temporary.view:
        view = scope.query(temporary.view, Scope(session, scope.query))
        return view.renamed([c.name for c in temporary.relation.items if isinstance(c, Column) and c.name])
    relation = session.read(place, in_place=in_place)
    # The parser takes Delta's `orders@v1` for a table with a parameter as its alias.
    is_versioned = isinstance(named := node.args.get("alias"), exp.TableAlias) and isinstance(named.this, exp.Parameter)
    if is_versioned or any(node.args.get(clause) for clause in _OF_TIME):
        return relation.with_rows(unresolved(TIME_TRAVEL))
    return relation


def _is_array(path: list[Name], node: exp.Table, scope: Scope) -> bool:
    """BigQuery and Redshift unnest `from orders o, o.items`."""
    if scope.session.dialect.name not in ("bigquery", "redshift") or scope.session.place(node).table.in_catalog:
        return False
    source = scope.source(path[:1])
    return source is not None and len(source.names) == 1 and not node.meta.get("quoted_table")


def _pivots(scope: Scope, node: exp.Expr) -> Scope:
    for pivot in node.args.get("pivots") or ():
        alias, columns = alias_of(pivot, scope)
        names = (alias,) if alias else scope.sources[0].names
        scope = holding(scope, names, pivoted(pivot, scope).renamed(columns))
    return scope


def _join(left: Scope, join: exp.Join, target: exp.Expr | None) -> Scope:
    right = _item(join.this, left, target)
    is_natural = join.method == "NATURAL"
    names = _shared(left, right) if is_natural else [left.session.name(name) for name in join.args.get("using") or ()]
    copies = join.kind != "ANTI"
    # The last key of an ASOF join is compared for order, and not for equality.
    for name in (names[:-1] if join.method == "ASOF" else names) if copies else ():
        ours, theirs = _key(left.joined, name), _key(right.joined, name)
        left, right = receiving(left, [name], theirs), receiving(right, [name], ours)
    both = with_copies(_merged(left, right), [join.args.get("on")] if copies else [])
    keys = [steer([join.args.get("on"), join.args.get("match_condition")], Subtype.JOIN, both)]
    if is_natural and not (left.joined.is_closed and right.joined.is_closed):
        keys.append(unresolved("a natural join has a side whose columns are unknown"))
    items = both.joined.items
    if names:
        pairs = [(_key(left.joined, name), _key(right.joined, name)) for name in names]
        keys += [combined(pair).steering(Subtype.JOIN) for pair in pairs]
        items = _using(left, right, zip(names, pairs, strict=True), join.side)
    joined = Relation(items, combined([both.joined.rows, *keys]))
    if join.kind in ("SEMI", "ANTI"):
        kept = Relation(both.joined.items[: len(left.joined.items)], joined.rows)
        return replace(left, sources=both.sources[: len(left.sources)], joined=kept)
    return replace(both, joined=joined)


def _shared(left: Scope, right: Scope) -> list[Name]:
    spellings = (item.name for item in left.joined.shown if isinstance(item, Column))
    names = (Name(spelling, True, left.session.dialect.columns) for spelling in spellings if spelling)
    return [name for name in names if right.joined.known(name)]


def _key(side: Relation, name: Name) -> Value:
    return side.find(name) or unresolved(f"column {name.text} {UNLISTED}")


def _using(left: Scope, right: Scope, keys: Iterable[tuple[Name, tuple[Value, Value]]], side: str) -> tuple[Item, ...]:
    merged: dict[Name, Column] = {}
    for name, (ours, theirs) in keys:
        either = combined([ours, theirs]).through(Subtype.TRANSFORMATION)
        spelling = next((column.name for column in left.joined.known(name)), name.stored)
        merged[name] = Column(spelling, {"RIGHT": theirs, "FULL": either}.get(side, ours))
    rest = right.joined.without(merged).items
    if left.session.dialect.name == "duckdb" and all(left.joined.known(name) for name in merged):
        # DuckDB leaves a shared column where it was; the standard moves it to the front.
        in_place = {id(left.joined.known(name)[0]): column for name, column in merged.items()}
        return (*(in_place.get(id(item), item) for item in left.joined.items), *rest)
    return (*merged.values(), *left.joined.without(merged).items, *rest)
