"""Works out how a view's query relies on its tables' columns, where the engine binds it anew at each read."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from sqlglot import exp

from kg.model.bindings import Binding, BoundTable, Reliance
from kg.sql.relations import Relation
from kg.sql.results import Table
from kg.sql.scope import Scope
from kg.sql.stars import is_star

_BOUND_ONCE = ("postgres", "mysql")
_FIXED_STARS = ("oracle",)
_NAMED_AT_EACH_READ = ("duckdb", "sqlite", "spark", "databricks", "bigquery", "redshift")
"""Other engines may keep the names that a view's columns first had, and hand them out by position."""
_OWN = ""

_Layout: TypeAlias = list[str]
"""The parts of a result, in order: a table's last name for all its columns, or `_OWN` for one that the query names."""


def bound(query: exp.Expr, scope: Scope, *, has_names: bool = False) -> tuple[Relation, Binding | None]:
    """A query's result, and its binding if a change of columns can matter. `has_names`: a list renames the result."""
    session = scope.session
    session.open_names, session.contested = set(), set()
    rows, dialect = scope.query(query, scope), session.dialect.name
    if dialect in _BOUND_ONCE:
        return rows, None
    stars = _Stars()
    if dialect not in _FIXED_STARS:
        shown = stars.layout(query, {})
        stars.rely(shown, Reliance.ALL)
        if has_names or dialect not in _NAMED_AT_EACH_READ:
            stars.name_by_position(shown)
    tables = []
    for table in sorted({table for table, _ in session.read_at if not table.is_file}):
        reliance = stars.reliances.get(table.parts[-1].casefold(), Reliance.NAMES)
        reliance = Reliance.EXACT if table in session.contested else reliance
        known = session.columns(table)
        columns = tuple(map(str.casefold, known or _read_from(table, rows)))
        if reliance or session.open_names:
            tables.append(BoundTable(str(table).casefold(), reliance, columns, has_more=not known))
    return rows, Binding(tuple(tables), tuple(sorted(session.open_names))) if tables else None


def _read_from(table: Table, rows: Relation) -> list[str]:
    origins = (origin for value in (rows.everything(), rows.rows) for origin in value.origins)
    return sorted({origin.column for origin in origins if origin.table == table and origin.column})


class _Stars:
    """Follows each `*` outwards. One whose columns are only picked by name further out makes no difference."""

    def __init__(self) -> None:
        self.reliances: dict[str, Reliance] = {}

    def rely(self, layout: _Layout, reliance: Reliance) -> None:
        for name in layout:
            self.reliances[name] = max(reliance, self.reliances.get(name, reliance))

    def name_by_position(self, layout: _Layout) -> None:
        """A column that is added to the last table moves no other."""
        self.rely(layout[:-1], Reliance.EXACT)
        self.rely(layout[-1:], Reliance.ORDER)

    def layout(self, node: exp.Expr, ctes: Mapping[str, _Layout]) -> _Layout:
        """Of a query, or of an item of a FROM clause."""
        if clause := node.args.get("with_"):
            ctes = dict(ctes)
            for cte in clause.expressions:
                ctes[cte.alias.casefold()] = self.layout(cte, ctes)
        if isinstance(node, exp.Select):
            found = self._select(node, ctes)
        elif isinstance(node, exp.SetOperation):
            found = self._set_operation(node, ctes)
        elif isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier | exp.Dot):
            name = node.parts[-1].name.casefold()
            found = [name] if node.db else ctes.get(name, [name])
        elif isinstance(node.this, exp.Query | exp.Table | exp.Pivot):
            found = self.layout(node.this, ctes)
        else:
            found = [_OWN]
            self._within(node, {}, ctes)
        if not isinstance(node, exp.Select):
            # These are the joins within brackets.
            for join in node.args.get("joins") or ():
                found = [*found, *self.layout(join.this, ctes)]
                self.rely(found, Reliance.EXACT)
        if node.args.get("pivots") or isinstance(node, exp.Pivot) or _goes_by_position(node):
            self.rely(found, Reliance.EXACT)
        if isinstance(alias := node.args.get("alias"), exp.TableAlias) and alias.columns:
            self.name_by_position(found)
        return found if any(found) else [_OWN]

    def _set_operation(self, node: exp.Expr, ctes: Mapping[str, _Layout]) -> _Layout:
        found: _Layout = []
        by_name = True
        # A long chain of them is too deep for recursion.
        while isinstance(node, exp.SetOperation):
            by_name &= isinstance(node, exp.Union) and bool(node.args.get("by_name")) and not node.args.get("distinct")
            found += self.layout(node.expression, ctes)
            node = node.this
        found += self.layout(node, ctes)
        self.rely([] if by_name else found, Reliance.EXACT)
        return list(dict.fromkeys([*found, _OWN]))

    def _select(self, node: exp.Select, ctes: Mapping[str, _Layout]) -> _Layout:
        joins, first = node.args.get("joins") or (), node.args.get("from_")
        items = [part.this for part in (first, *joins) if part]
        layouts = [(item.alias_or_name.casefold(), self.layout(item, ctes)) for item in items]
        sources, joined = dict(layouts), [name for _, layout in layouts for name in layout]
        found: _Layout = []
        for part in node.expressions:
            star = part.this if isinstance(part, exp.Columns) else part
            found += sources.get(star.text("table").casefold(), joined) if is_star(star) else [_OWN]
        distinct = node.args.get("distinct")
        if (distinct and not distinct.args.get("on")) or node.args.get("kind") or _repeats_names(node, found):
            self.rely(found, Reliance.EXACT)
        if any(join.method == "NATURAL" or join.args.get("pivots") for join in joins):
            self.rely(joined, Reliance.EXACT)
        self._within(node, {**sources, _OWN: joined}, ctes, besides=[node.args.get("with_"), *items])
        return list(dict.fromkeys(reversed(found)))[::-1]

    def _within(
        self,
        node: exp.Expr,
        sources: Mapping[str, _Layout],
        ctes: Mapping[str, _Layout],
        besides: Iterable[object] = (),
    ) -> None:
        """Finds the subqueries of an expression, and the stars that stand for whole rows."""
        skipped = set(map(id, besides))

        def is_apart(part: exp.Expr) -> bool:
            return part is not node and (id(part) in skipped or isinstance(part, exp.Query))

        for part in node.walk(prune=is_apart):
            if is_apart(part):
                inner = [] if id(part) in skipped else self.layout(part, ctes)
                self.rely([] if isinstance(part.parent, exp.Exists) else inner, Reliance.EXACT)
            elif isinstance(part, exp.Star) and not _is_plain(part, node):
                owner = part.parent.table.casefold() if isinstance(part.parent, exp.Column) else _OWN
                self.rely(sources.get(owner) or [*sources.get(_OWN, ()), *_tables_around(node)], Reliance.EXACT)


def _is_plain(star: exp.Expr, query: exp.Expr) -> bool:
    """Whether a star is an item of the select list, or only counts rows."""
    if isinstance(star.parent, exp.Count):
        return True
    while isinstance(star.parent, exp.Column | exp.Columns | exp.Dot):
        star = star.parent
    return star.parent is query and isinstance(query, exp.Select)


def _tables_around(node: exp.Expr) -> _Layout:
    return [table.name.casefold() for table in node.root().find_all(exp.Table)]


def _goes_by_position(query: exp.Expr) -> bool:
    """Whether it groups, sorts or picks rows by the numbers of its columns, or by all of them."""
    distinct = query.args.get("distinct")
    clauses = [query.args.get(name) for name in ("group", "order", "sort", "cluster")]
    for clause in filter(None, [*clauses, distinct.args.get("on") if isinstance(distinct, exp.Distinct) else None]):
        keys = (key.this if isinstance(key, exp.Ordered) else key for key in clause.expressions)
        if clause.args.get("all") or any(key.is_int or isinstance(key, exp.Var) for key in keys):
            return True
    return False


def _repeats_names(query: exp.Select, layout: _Layout) -> bool:
    """Where two tables have a column of one name, which of them keeps it depends on both."""
    return len(set(layout) - {_OWN}) > 1 and bool(query.args.get("joins"))
