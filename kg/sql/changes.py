"""INSERT, UPDATE, DELETE and MERGE."""

from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from kg.model.codes import Subtype
from kg.sql import extents
from kg.sql.conflicts import conflicts
from kg.sql.expressions import evaluate, steer
from kg.sql.names import Name
from kg.sql.relations import Column, Item, Relation, UnsupportedError, Wildcard, opaque
from kg.sql.scope import Scope, Source
from kg.sql.selects import where
from kg.sql.session import Place
from kg.sql.sources import alias_of, holding, with_joins, with_sources
from kg.sql.stars import is_star, star
from kg.sql.values import CONSTANT, Value, combined, one_of, unresolved
from kg.sql.writer import Writer

_NO_TARGET_COLUMNS = "there is no column list, and the target's columns are unknown"


def modify(node: exp.Expr, scope: Scope, writer: Writer) -> Relation:
    """Carries out the statement, and gives what its RETURNING clause gives."""
    returning = node.args.get("returning")
    if returning and returning.args.get("into"):
        writer.effects.gap("OUTPUT INTO writes to a table that is not followed")
    if isinstance(node, exp.Insert):
        _insert(node, scope, writer)
    elif isinstance(node, exp.Merge):
        _merge(node, scope, writer)
    elif isinstance(node, exp.Update):
        _update(node, scope, writer)
    else:
        return _delete(node, scope, writer)
    return opaque("the rows that a write returns are not followed")


def place_of(node: exp.Expr, writer: Writer) -> Place:
    return writer.session.place(node.this if isinstance(node, exp.Schema | exp.Directory) else node)


def insert_rows(node: exp.Expr, rows: Relation, scope: Scope, writer: Writer) -> Relation:
    """The rows, under the names of the columns that an INSERT puts them in."""
    place, name = place_of(node.this, writer), scope.session.name
    if node.args.get("by_name") or isinstance(node.this, exp.Directory):
        return _by_name(rows, place, writer)
    table = node.this.this if isinstance(node.this, exp.Schema) else node.this
    listed = node.this.expressions if isinstance(node.this, exp.Schema) else []
    listed = listed or (table.args["alias"].columns if table.args.get("alias") else [])
    names = [writer.spelling(place, name(column)) for column in listed] or writer.columns(place)
    partition = table.args.get("partition") or node.args.get("partition")
    if names and partition:
        fixed = {writer.spelling(place, name(p.this)) for p in partition.expressions if isinstance(p, exp.EQ)}
        last = [writer.spelling(place, name(p)) for p in partition.expressions if not isinstance(p, exp.EQ)]
        names = [n for n in names if n not in fixed and (listed or n not in last)]
        names += [n for n in last if n not in names]
    if names and not listed and rows.is_closed and scope.session.dialect.name in ("postgres", "redshift", ""):
        names = names[: len(rows.shown)]
    return _placed(rows, names)


def _placed(rows: Relation, names: Sequence[str] | None) -> Relation:
    if names:
        return Relation(tuple(map(Column, names, rows.by_position(len(names)))), rows.rows)
    value = rows.everything()
    items = () if value == CONSTANT else (Wildcard(combined([value, unresolved(_NO_TARGET_COLUMNS)])),)
    return Relation(items, rows.rows)


def _by_name(rows: Relation, place: Place, writer: Writer) -> Relation:
    case = writer.session.dialect.columns
    items = (
        replace(item, name=writer.spelling(place, Name(item.name, True, case)))
        if isinstance(item, Column) and item.name
        else item
        for item in rows.shown
    )
    return Relation(tuple(items), rows.rows)


def _insert(node: exp.Insert, scope: Scope, writer: Writer) -> None:
    place, source = place_of(node.this, writer), node.expression or node.args.get("source")
    rows = insert_rows(node, scope.query(source, scope) if source else Relation(), scope, writer)
    rows = rows.with_rows(conflicts(node, rows, scope))
    conflict = node.args.get("conflict")
    if conflict and conflict.expressions:
        table = node.this.this if isinstance(node.this, exp.Schema) else node.this
        own = alias_of(table, scope)[0] or scope.session.name(table.this).stored
        inner = holding(scope.inner(), (own,), scope.session.read(place, in_place=True))
        # A column that the INSERT leaves out has its default.
        proposed = Relation((*rows.items, Wildcard(CONSTANT)))
        new = (alias_of(source, scope)[0] if source else None) or "excluded"
        sources = (*inner.sources, Source((new,), proposed))
        if conflict.args.get("duplicate") and isinstance(source, exp.Select) and source.args.get("from_"):
            read = with_joins(with_sources(scope.inner(), source.args["from_"].this), source)
            sources, inner = (*sources, *read.sources), replace(inner, outer=read)
        inner = replace(inner, sources=sources, proposed=proposed)
        items = _assignments(conflict.expressions, place, inner, writer)
        others, picking = _picking(steer([conflict.args.get("where")], Subtype.FILTER, inner), place)
        rows = Relation((*rows.items, *_picked_by(items, picking)), combined([rows.rows, others]))
    writer.add(place, rows, extents.of_insert(node, place, scope.session))


def _assignments(pairs: Sequence[exp.Expr], place: Place, scope: Scope, writer: Writer) -> list[Item]:
    items: list[Item] = []
    for pair in pairs:
        if not isinstance(pair, exp.EQ):
            raise UnsupportedError("a kind of assignment is not supported")
        left, right = pair.this, pair.expression
        if not isinstance(left, exp.Tuple):
            targets, values = [left.unnest()], [evaluate(right, scope)]
        elif isinstance(right, exp.Query):
            row = scope.query(right, scope)
            targets = left.expressions
            values = [combined([value, row.rows]) for value in row.by_position(len(targets))]
        else:
            targets, values = left.expressions, [evaluate(part, scope) for part in right.expressions]
        for target, value in zip(targets, values, strict=True):
            if assigned := _assigned(target, scope):
                name, whole = assigned
                items.append(
                    Column(writer.spelling(place, name), value if whole else value.through(Subtype.TRANSFORMATION))
                )
    return items


def _assigned(target: exp.Expr, scope: Scope) -> tuple[Name, bool] | None:
    """The column on the left of an assignment, and whether all of it is set and not one field or element."""
    column = target.find(exp.Column)
    if column is None:
        return None
    path = [scope.session.name(part) for part in column.parts]
    split = next((n for n in range(len(path) - 1, 0, -1) if scope.source(path[:n])), 0)
    return path[split], column is target and split == len(path) - 1


def _partly_set(pairs: Sequence[exp.Expr], place: Place, scope: Scope, writer: Writer) -> set[str]:
    lefts = (pair.this.expressions if isinstance(pair.this, exp.Tuple) else [pair.this.unnest()] for pair in pairs)
    assigned = filter(None, (_assigned(target, scope) for left in lefts for target in left))
    return {writer.spelling(place, name) for name, whole in assigned if not whole}


def _changed(named: exp.Expr, tables: list[exp.Expr], scope: Scope, writer: Writer) -> tuple[Place, Scope]:
    """The table that an UPDATE or DELETE changes, and a scope with it and its other tables."""
    session, target = scope.session, named
    listed = [t for table in tables for t in (table, *(j.this for j in table.args.get("joins") or ()))]
    if not any(table is named for table in listed):
        # T-SQL and MySQL name the target, or its alias, and then list it among the others.
        same = [t for t in listed if not named.args.get("db") and t.alias.lower() == named.name.lower() != ""]
        if not same and not named.alias and session.dialect.name in ("tsql", "mysql"):
            plain = [t for t in listed if isinstance(t, exp.Table) and not isinstance(t.this, exp.Func)]
            same = [t for t in plain if session.place(t) == session.place(named)]
        target, tables = (same[0], tables) if same else (named, [named, *tables])
    if not isinstance(target, exp.Table) or (not target.db and session.name(target.this).normalised in scope.ctes):
        raise UnsupportedError("the statement writes through a CTE or subquery")
    inner = scope.inner()
    for table in tables:
        inner = with_sources(inner, table, target)
    return session.place(target), inner


def _picking(rows: Value, place: Place) -> tuple[Value, Value]:
    """What picks the rows that a statement changes: the other tables, and the target's own columns."""
    own = frozenset(origin for origin in rows.origins if origin.table == place.table)
    columns = frozenset(origin._replace(in_place=True) for origin in own if origin.column)
    return Value(rows.origins - own, rows.tables - {place.table}, rows.gaps), Value(columns)


def _picked_by(items: Sequence[Item], own: Value) -> tuple[Item, ...]:
    """The target's own columns decide only where the new values go, and change no other column."""
    choice = own.steering(Subtype.CONDITIONAL)
    return tuple(replace(item, value=one_of([item.value, choice])) for item in items)


def _update(node: exp.Update, scope: Scope, writer: Writer) -> None:
    tables = [node.args["from_"].this] if node.args.get("from_") else []
    named = node.this
    if named.args.get("joins"):
        tables = [named, *tables]
        owners = {pair.this.table.lower() for pair in node.expressions if isinstance(pair.this, exp.Column)}
        if len(owners - {""}) > 1:
            raise UnsupportedError("the statement updates several tables at once")
        joined = (join.this for join in named.args["joins"])
        named = next((table for table in joined if table.alias_or_name.lower() in owners), named)
    place, inner = _changed(named, tables, scope, writer)
    items = _assignments(node.expressions, place, inner, writer)
    # A value that is not resolved may hold the column's old value, with no edge to say so.
    sets = [item.name for item in items if isinstance(item, Column) and item.name and not item.value.gaps]
    every_row = not tables and extents.takes_every_row(node) and not named.args.get("only")
    partly = _partly_set(node.expressions, place, inner, writer)
    extent = extents.UPDATE._replace(sets=tuple(name for name in sets if every_row and name not in partly))
    extent = extent._replace(assigns=tuple(item.name for item in items if isinstance(item, Column) and item.name))
    others, own = _picking(combined([inner.joined.rows, where(node, inner)]), place)
    writer.add(place, Relation(_picked_by(items, own), others), extent)


def _delete(node: exp.Expr, scope: Scope, writer: Writer) -> Relation:
    others = [*([node.this] if node.this else []), *(node.args.get("using") or [])]
    returned = Relation()
    for named in node.args.get("tables") or [node.this]:
        place, inner = _changed(named, others, scope, writer)
        if returning := node.args.get("returning"):
            returned = _returned(returning, inner, combined([inner.joined.rows, where(node, inner)]))
        if len(inner.sources) == 1 and extents.takes_every_row(node):
            writer.empty(place, extents.of_emptying(named))
        else:
            rows = combined(_picking(combined([inner.joined.rows, where(node, inner)]), place))
            writer.add(place, Relation((), rows), extents.REMOVE_SOME)
    return returned


def _returned(clause: exp.Expr, scope: Scope, rows: Value) -> Relation:
    def moved(value: Value) -> Value:
        return value.map(lambda origin: origin._replace(in_place=False))

    items: list[Item] = []
    for part in clause.expressions:
        if is_star(part):
            items += star(part, scope, evaluate).items
        else:
            name = scope.session.name(part.args.get("alias") or part).stored
            items.append(Column(name or None, evaluate(part, scope)))
    return Relation(tuple(replace(item, value=moved(item.value)) for item in items), moved(rows))


def _merge(node: exp.Merge, scope: Scope, writer: Writer) -> None:
    place, old = _changed(node.this, [], scope, writer)
    new = with_sources(scope.inner(), node.args["using"])
    both = replace(old, sources=old.sources + new.sources, joined=Relation(old.joined.items + new.joined.items))
    rows = [new.joined.rows, steer([node.args.get("on")], Subtype.JOIN, both)]
    rows += [steer([exp.Column(this=k.copy())], Subtype.JOIN, new) for k in _merge_keys(node)]
    items: list[Item] = []
    for when in node.args["whens"].expressions:
        # A row without a match has only one side's columns.
        side = both if when.args.get("matched") else old if when.args.get("source") else new
        side, action = replace(both, joined=side.joined), when.args["then"]
        rows.append(steer([when.args.get("condition"), action.args.get("where")], Subtype.FILTER, side))
        items += _action(action, place, side, new.joined, writer)
    writer.add(place, Relation(tuple(items), combined(rows)), extents.of_merge(node))


def _merge_keys(node: exp.Merge) -> list[exp.Identifier]:
    return [name for key in node.args.get("using_cond") or () for name in key.find_all(exp.Identifier)]


def _action(action: exp.Expr, place: Place, scope: Scope, new: Relation, writer: Writer) -> Sequence[Item]:
    if not isinstance(action, exp.Insert | exp.Update):
        return []
    if any(isinstance(part, exp.Star) for part in (action.this, *action.expressions)):
        if not (names := writer.columns(place)):
            return _by_name(new, place, writer).items
        found = ((name, new.find(Name(name, True, scope.session.dialect.columns))) for name in names)
        return [Column(name, value) for name, value in found if value]
    if isinstance(action, exp.Update) and action.expressions:
        return _assignments(action.expressions, place, scope, writer)
    if action.expression:
        new = Relation(tuple(Column(None, evaluate(part, scope)) for part in action.expression.expressions))
    listed = action.this.expressions if isinstance(action.this, exp.Tuple) else []
    columns = [writer.spelling(place, scope.session.name(column)) for column in listed]
    return _placed(new, columns or writer.columns(place)).items


def insert_many(node: exp.MultitableInserts, scope: Scope, writer: Writer) -> None:
    """INSERT ALL and INSERT FIRST, and Spark's FROM before several INSERTs."""
    if all(isinstance(branch, exp.Insert) for branch in node.expressions):
        for branch in node.expressions:
            branch.expression.set("from_", exp.From(this=node.args["source"].copy()))
            scope.query(branch, scope)
        return
    source = scope.query(node.args["source"], scope)
    inner = holding(scope.inner(), (), source)
    earlier: list[exp.Expr] = []
    condition = None
    for branch in node.expressions:
        insert, otherwise = branch.this, branch.args.get("else_")
        condition = None if otherwise else branch.expression or condition
        tested = earlier if otherwise or str(node.args.get("kind")).upper() == "FIRST" else []
        rows = source.with_rows(steer([*tested, condition], Subtype.FILTER, inner))
        if insert.expression:
            rows = Relation(scope.query(insert.expression, inner).items, rows.rows)
        extent = extents.REPLACE if node.meta.get("overwrite") else extents.APPEND
        writer.add(place_of(insert.this, writer), insert_rows(insert, rows, scope, writer), extent)
        earlier += [condition] if condition else []
