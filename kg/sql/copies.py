"""Values that an equality copies. After `on a.born = c.day`, selecting `c.day` gives the values of `a.born` too."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from sqlglot import exp

from kg.sql.expressions import evaluate
from kg.sql.names import Name
from kg.sql.relations import Item, Relation, Wildcard
from kg.sql.scope import Scope
from kg.sql.values import Value

# A column inside one of these still shows nearly all of the value that it is compared with.
_NEARLY_SAME = (exp.Paren, exp.Cast, exp.Lower, exp.Upper, exp.Trim, exp.Collate, exp.Coalesce)


def with_copies(scope: Scope, conditions: Iterable[exp.Expr | None]) -> Scope:
    """The scope in which each column that a condition equates with a value also holds that value."""
    for condition in conditions:
        for side, other in _equated(condition, scope):
            if column := _column_in(side):
                scope = receiving(scope, [scope.session.name(part) for part in column.parts], evaluate(other, scope))
    return scope


def _column_in(side: exp.Expr) -> exp.Column | None:
    while isinstance(side, _NEARLY_SAME):
        side = side.this
    if isinstance(side, exp.Column) and all(isinstance(part, exp.Identifier) for part in side.parts):
        return side
    return None


def _equated(condition: exp.Expr | None, scope: Scope) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """The pairs that can be equal because the condition holds, each in both directions."""
    pending = [condition]
    while pending:
        node = pending.pop()
        if isinstance(node, exp.And | exp.Or | exp.Paren | exp.Where):
            pending += reversed(list(node.iter_expressions()))
        elif isinstance(node, exp.EQ | exp.NullSafeEQ):
            left, right = node.left, node.right
            is_rows = isinstance(left, exp.Tuple) and isinstance(right, exp.Tuple)
            for pair in zip(left.expressions, right.expressions, strict=False) if is_rows else [(left, right)]:
                yield from (pair, (pair[1], pair[0]))
        elif isinstance(node, exp.In) and isinstance(node.this, exp.Tuple):
            yield from _row_in(node.this.expressions, node)
        elif isinstance(node, exp.In):
            others = [part for part in node.iter_expressions() if part is not node.this]
            yield from ((node.this, other) for other in others if not isinstance(other, exp.Literal))
        elif isinstance(node, exp.Exists) and isinstance(node.this, exp.Select):
            yield from _correlated(node.this, scope)


def _row_in(row: Sequence[exp.Expr], test: exp.In) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """`(a, b) in (select x, y ...)` equates them by position."""
    for listed in test.expressions:
        yield from zip(row, listed.expressions if isinstance(listed, exp.Tuple) else (), strict=False)
    if query := test.args.get("query"):
        names = [f"c{at}" for at in range(len(row))]
        alias = exp.TableAlias(this=exp.to_identifier("compared"), columns=list(map(exp.to_identifier, names)))
        rows = exp.Subquery(this=query.unnest().copy(), alias=alias)
        for side, name in zip(row, names, strict=True):
            yield side, exp.select(exp.column(name, "compared")).from_(rows).subquery(copy=False)


def _correlated(subquery: exp.Select, outer: Scope) -> Iterator[tuple[exp.Expr, exp.Expr]]:
    """`exists (select 1 from a where a.x = c.day)` says the same as `c.day in (select a.x from a)`."""
    parts = (subquery.args.get("from_"), *(subquery.args.get("joins") or ()))
    own = {part.this.alias_or_name.lower() for part in parts if part}

    def selecting(value: exp.Expr) -> exp.Expr:
        query = subquery.copy()
        # Each level is read again for each equality above it, so only one more level is kept.
        for nested in list(query.find_all(exp.Exists)):
            if nested.find_ancestor(exp.Exists):
                nested.replace(exp.true())
        return query.select(value.copy(), append=False, copy=False).subquery(copy=False)

    def is_outer(column: exp.Column) -> bool:
        if column.table:
            return column.table.lower() not in own
        if not outer.joined.known(outer.session.name(column.this)):
            return False
        return evaluate(selecting(column), outer).as_copy() == evaluate(column, outer).as_copy()

    for side, other in _equated(subquery.args.get("where"), outer):
        if (column := _column_in(side)) and is_outer(column):
            yield side, selecting(other)


def receiving(scope: Scope, path: Sequence[Name], value: Value) -> Scope:
    """The scope in which a column of this query's own tables also holds a copy of the value."""
    copy, name = value.as_copy(), path[-1]
    if not copy.origins:
        return scope
    if len(path) > 1:
        named = scope.source(path[:-1])
        owners = [at for at, source in enumerate(scope.sources) if source is named]
        shown = None
    else:
        shown = _holder(scope.joined, name)
        if shown is None or scope.resolve(path) != scope.joined.find(name):
            return scope
        owners = [at for at, source in enumerate(scope.sources) if _holder(source.relation, name) is shown]
    sources, joined = list(scope.sources), scope.joined
    for at in owners:
        if item := _holder(sources[at].relation, name):
            # A CTE that is joined to itself has the same items on both sides.
            earlier = sum(each is item for source in sources[:at] for each in source.relation.items)
            wider = _with_copy(item, name, copy)
            joined = _swapped(joined, item, wider, earlier)
            sources[at] = replace(sources[at], relation=_swapped(sources[at].relation, item, wider))
    if shown and not owners:
        joined = _swapped(joined, shown, _with_copy(shown, name, copy))
    return replace(scope, sources=tuple(sources), joined=joined)


def _holder(relation: Relation, name: Name) -> Item | None:
    """The one column that has the name, or else the one wildcard that may have it."""
    unknown = (i for i in relation.items if isinstance(i, Wildcard) and name.text.lower() not in i.without)
    found: Sequence[Item] = relation.known(name) or list(unknown)
    return found[0] if len(found) == 1 else None


def _with_copy(item: Item, name: Name, copy: Value) -> Item:
    if isinstance(item, Wildcard):
        return replace(item, copies=item.copies | {(name.text.lower(), origin) for origin in copy.origins})
    return replace(item, value=replace(item.value, origins=item.value.origins | copy.origins))


def _swapped(relation: Relation, old: Item, new: Item, occurrence: int = 0) -> Relation:
    places = [at for at, item in enumerate(relation.items) if item is old][occurrence : occurrence + 1]
    return Relation(tuple(new if at in places else item for at, item in enumerate(relation.items)), relation.rows)
