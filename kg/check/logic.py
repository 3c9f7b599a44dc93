"""Fingerprints of what a query computes: one for its rows, and one for each column.

A fingerprint follows each name back to its table. So layout, case, aliases and the names of CTEs are no part of it,
while every operator and literal is. Queries with equal fingerprints compute the same. The reverse does not hold.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlglot import exp

from kg.sql.lexer import words

_CHANGE_ROWS = (exp.Explode, exp.Unnest, exp.GenerateSeries)
_KEEP_CASE = (
    *(exp.Literal, exp.RawString, exp.National, exp.ByteString, exp.UnicodeString, exp.Heredoc),
    *(exp.JSONPathPart, exp.Command, exp.Placeholder),
)
"""In any other node, text is a name or a keyword."""
_NOT_LOGIC = frozenset({"alias", "with_", "expressions", "from_", "joins", "laterals", "into"})
_UNNAMED = "column "
_DATE_PARTS = words(
    "year quarter month week day hour minute second millisecond microsecond nanosecond epoch date time dow doy "
    "isoweek isoyear dayofweek dayofyear weekday yy yyyy qq mm wk dd hh mi d m y h"
)
_BUILT_IN = re.compile(
    r"(_|metadata\$|current_|session_|sys|local|utc_|connect_by_|[$@:]).*|.*\.(next|curr)val"
    r"|rowid|rownum|level|user|ctid|oid|tableoid|[xc]m(in|ax)|default|excluded|filename|file_row_number"
)
"""Names that an engine may know, though no table lists them."""


class Value(NamedTuple):
    fingerprint: int
    computed: bool = False
    """It is no plain copy of a table's column, so it matters on which side of a join it is worked out."""


@dataclass(frozen=True)
class Relation:
    rows: int
    columns: Sequence[tuple[str, Value]] = ()
    rest: int | None = None
    """Set where it has further columns whose names are not known."""
    dropped: frozenset[tuple[str, str]] = frozenset()
    """Each column that the change takes away from it, with the table that loses it."""
    tables: frozenset[str] = frozenset()
    shows: frozenset[str] = frozenset()
    """The tables and CTEs whose columns it has under their own names."""
    left_out: frozenset[str] = frozenset()
    """Names that are not among its further columns."""

    @property
    def whole(self) -> int:
        return hash((self.rows, self.rest, *(value.fingerprint for _, value in self.columns)))

    def named(self, name: str) -> Value | None:
        return next((value for own, value in self.columns if own == name), None)

    def column(self, name: str) -> Value:
        return self.named(name) or Value(hash((self.whole if self.rest is None else self.rest, name)))


def table_relation(name: str, columns: Sequence[str] | None, dropped: Sequence[str] = ()) -> Relation:
    key = hash(name)
    gone = {column.casefold() for column in dropped}
    values = [(own, Value(hash((key, own)))) for own in map(str.casefold, columns or ()) if own not in gone]
    lost, itself = frozenset((column, name) for column in gone), frozenset([name])
    return Relation(key, values, key if columns is None else None, lost, itself, itself)


@dataclass
class Faults:
    """What would make an engine refuse the query."""

    dropped: set[tuple[str, str]] = field(default_factory=set)
    """The dropped columns that it names, each with its table."""
    ambiguous: set[str] = field(default_factory=set)
    missing: dict[str, frozenset[str]] = field(default_factory=dict)
    """The names that no source has, each with the tables and CTEs in which it was looked for."""
    uneven: bool = False
    """The two sides of a set operation differ in their number of columns."""


@dataclass
class _Scope:
    ctes: Mapping[str, Relation]
    outer: "_Scope | None" = None
    sources: dict[str, Relation] = field(default_factory=dict)
    merged: set[str] = field(default_factory=set)
    """The names that USING or NATURAL makes one column of."""
    aliases: dict[str, Value] = field(default_factory=dict)
    rows: int = 0
    """The rows that an aggregate or a window works on."""


class Reader:
    def __init__(self, tables: Callable[[Sequence[str]], Relation], blanks: str = "") -> None:
        """`blanks` goes into each literal that redaction has emptied."""
        self._tables, self._blanks, self.faults = tables, blanks, Faults()

    def query(self, node: exp.Expr, around: _Scope | None = None) -> Relation:
        ctes = dict(around.ctes) if around else {}
        scope = _Scope(ctes, around)
        for cte in node.args["with_"].expressions if node.args.get("with_") else ():
            if node.args["with_"].args.get("recursive") and isinstance(cte.this, exp.SetOperation):
                key = hash("recursive")
                ctes[cte.alias.casefold()] = Relation(key, rest=key)
                first = _renamed(self.query(cte.this.this, replace(scope, sources={})), cte)
                ctes[cte.alias.casefold()] = Relation(key, rest=key, dropped=first.dropped)
            made = _renamed(self.query(cte.this, replace(scope, sources={})), cte)
            ctes[cte.alias.casefold()] = replace(made, shows=made.shows | {cte.alias.casefold()})
        if isinstance(node, exp.Select):
            return self._select(node, scope)
        if isinstance(node, exp.SetOperation):
            return self._set_operation(node, scope)
        if isinstance(node, exp.Subquery | exp.Paren):
            return self._with_clauses(self._source(node.this, scope), node, scope)
        key = self._structure(node, scope, skip={"alias"})
        return Relation(key, rest=key)

    def _set_operation(self, node: exp.SetOperation, scope: _Scope) -> Relation:
        left, right = self.query(node.this, scope), self.query(node.expression, scope)
        is_open = left.rest is not None or right.rest is not None
        if node.args.get("by_name"):
            names = dict.fromkeys(name for name, _ in (*left.columns, *right.columns))
            pairs = [(name, (left.named(name), right.named(name))) for name in names]
        elif is_open or len(left.columns) != len(right.columns):
            self.faults.uneven |= not is_open
            pairs = [(name, (value, Value(right.whole))) for name, value in left.columns]
        else:
            pairs = [(name, (a, b)) for (name, a), (_, b) in zip(left.columns, right.columns, strict=True)]
        keeps_all = isinstance(node, exp.Union) and not node.args.get("distinct")
        rows = (left.rows, right.rows) if keeps_all else (left.whole, right.whole)
        columns = [(name, Value(hash(values), computed=True)) for name, values in pairs]
        rest = hash((left.whole, right.whole)) if is_open else None
        shows = frozenset() if is_open else left.shows
        made = Relation(hash((node.key, rows)), columns, rest, left.dropped, left.tables | right.tables, shows)
        return self._with_clauses(made, node, scope)

    def _with_clauses(self, relation: Relation, node: exp.Expr, scope: _Scope) -> Relation:
        """Adds what follows a table or a subquery, such as a sample, a limit, a pivot or a nested join."""
        own = {"this", "expression", "db", "catalog", "alias", "with_"}
        if not any(value for name, value in node.args.items() if name not in own):
            return relation
        key = self._structure(node, _Scope(scope.ctes, scope, {"": relation}), skip=own)
        if node.args.get("pivots") or node.args.get("joins"):
            key = hash((key, relation.whole))
            return Relation(key, rest=key, dropped=relation.dropped, tables=relation.tables)
        return replace(relation, rows=hash((relation.rows, key)))

    def _source(self, node: exp.Expr, scope: _Scope) -> Relation:
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier | exp.Dot):
            parts = [part.name for part in node.parts]
            found = scope.ctes.get(parts[0].casefold()) if len(parts) == 1 else None
            if len(parts) > 1 and (parent := scope.sources.get(parts[0].casefold())):
                # BigQuery names an array to unnest as if it were a table.
                key = hash((self._column(parts, scope).fingerprint, parent.rows))
                found = Relation(key, rest=key)
            return _renamed(self._with_clauses(found or self._tables(parts), node, scope), node)
        return _renamed(self.query(node, scope), node)

    def _select(self, node: exp.Select, scope: _Scope) -> Relation:
        joins = self._join(node, scope)
        aliases = {item.alias.casefold(): item for item in node.expressions if item.alias}
        columns: list[tuple[str, Value]] = []
        rests: list[int] = []
        where = node.args.get("where")
        names_alias = where and any(c.name.casefold() in aliases for c in where.find_all(exp.Column))
        scope.rows = hash((joins, None if names_alias else self._value(where, scope)))
        for item in node.expressions:
            star = item.this if isinstance(item, exp.Column) else item
            if isinstance(star, exp.Star):
                columns += self._star(star, item.text("table").casefold(), scope, rests)
            else:
                value = self._projected(item, scope)
                name = item.output_name.casefold().strip("*")
                columns.append((name or f"{_UNNAMED}{len(columns) + 1}", value))
                scope.aliases[columns[-1][0]] = value
        clauses = list(self._clauses(node, scope, columns, rests))
        only = next(iter(scope.sources.values())) if len(scope.sources) == 1 else None
        rows = only.rows if only and not clauses and not node.args.get("joins") else hash((joins, *clauses))
        if names_alias or node.args.get("group"):
            # What an aggregate works on is known only now that the aliases and the grouping are.
            columns = [(name, _marked(value, rows) if value.computed else value) for name, value in columns]
        rest = rests[0] if len(rests) == 1 else hash(tuple(rests)) if rests else None
        tables = frozenset().union(*(source.tables for source in scope.sources.values()))
        return _with_starred(Relation(rows, columns, rest, tables=tables), node, scope)

    def _join(self, node: exp.Select, scope: _Scope) -> int:
        """Puts the sources in scope, and gives the fingerprint of how they are joined."""
        first = node.args["from_"].this if node.args.get("from_") else None
        parts = [*filter(None, [first]), *node.args.get("joins", ()), *node.args.get("laterals", ())]
        return self._joined(parts, scope, is_alone=len(parts) == 1)

    def _joined(self, parts: Sequence[exp.Expr], scope: _Scope, *, is_alone: bool) -> int:
        steps = []
        for part in parts:
            table, before = part.this if isinstance(part, exp.Join) else part, list(scope.sources.values())
            if nested := _nested_joins(table):
                relation = Relation(self._joined(nested, scope, is_alone=False))
            else:
                relation = self._source(table, scope)
                if not is_alone:
                    relation = _placed(relation, len(before), repeated=any(relation.tables & b.tables for b in before))
                scope.sources[table.alias_or_name.casefold() or f"source {len(before)}"] = relation
            steps.append(relation.rows)
            if isinstance(part, exp.Join):
                using = [name.name.casefold() for name in part.args.get("using") or ()]
                if part.method == "NATURAL":
                    using = [name for name, _ in relation.columns if any(b.named(name) for b in before)]
                scope.merged.update(using)
                keys = [self._column([name], scope) for name in using]
                kind = "" if part.kind in ("INNER", "OUTER") else part.kind
                steps.append(hash((kind, *keys, self._structure(part, scope, skip={"this", "kind", "using"}))))
                if kind in ("SEMI", "ANTI"):
                    scope.sources.popitem()
        return hash(tuple(steps))

    def _star(self, star: exp.Star, table: str, scope: _Scope, rests: list[int]) -> Iterator[tuple[str, Value]]:
        sources = [source for name, source in scope.sources.items() if table in ("", name)]
        if table and not sources:
            rests.append(self._column([table], scope).fingerprint)
        left_out = {item.name.casefold() for item in star.args.get("except_") or ()}
        replaced = {item.alias.casefold(): self._projected(item, scope) for item in star.args.get("replace") or ()}
        renamed = {item.this.name.casefold(): item.alias.casefold() for item in star.args.get("rename") or ()}
        for name in (*left_out, *replaced, *renamed):
            self._column([table, name] if table else [name], scope)
        changes = (*sorted(left_out), *sorted(replaced.items()), *sorted(renamed.items()))
        rests += (hash((s.rest, changes)) if changes else s.rest for s in sources if s.rest is not None)
        if star.args.get("ilike"):
            rests.append(self._value(star.args["ilike"], scope))
        shown: set[str] = set()
        for name, value in (column for source in sources for column in source.columns):
            if name not in left_out and not (name in shown and name in scope.merged):
                shown.add(name)
                merged = self._column([name], scope) if name in scope.merged and not table else value
                yield renamed.get(name, name), replaced.get(name, merged)

    def _clauses(
        self, node: exp.Select, scope: _Scope, columns: Sequence[tuple[str, Value]], rests: Sequence[int]
    ) -> Iterator[object]:
        """All that decides which rows the query gives."""
        values = [value.fingerprint for _, value in columns]
        for name, clause in sorted(node.args.items()):
            if not clause or name in _NOT_LOGIC:
                continue
            if name == "group":
                keys = [self._key(item, scope, values) for item in clause.expressions]
                plain = [self._value(i, scope) for i in node.expressions if not i.find(exp.AggFunc)]
                others = self._structure(clause, scope, skip={"expressions", "all"})
                yield name, tuple(sorted(plain if clause.args.get("all") else keys)), others
            elif name == "order":
                order = clause.expressions
                yield tuple((self._key(o.this, scope, values), self._structure(o, scope, {"this"})) for o in order)
            else:
                yield name, self._value(clause, scope)
        if node.args.get("distinct") and not node.args["distinct"].args.get("on"):
            yield (*sorted(values), *rests)
        if not node.args.get("group") and any(map(_aggregates, node.expressions)):
            yield "one row"
        yield from (self._value(item, scope) for item in node.expressions if item.find(*_CHANGE_ROWS))

    def _key(self, node: exp.Expr, scope: _Scope, values: Sequence[int]) -> int:
        """GROUP BY and ORDER BY can name an output column, or give its number."""
        if node.is_int and 0 < int(node.name) <= len(values):
            return values[int(node.name) - 1]
        if isinstance(node, exp.Column) and not node.table and (alias := scope.aliases.get(node.name.casefold())):
            own = [value for source in scope.sources.values() if (value := source.named(node.name.casefold()))]
            return alias.fingerprint if alias in own or not own else hash((alias, *own))
        return self._value(node, scope)

    def _projected(self, node: exp.Expr, scope: _Scope) -> Value:
        inner = node.unalias().unnest() if not isinstance(node.unalias(), exp.Subquery) else node.unalias()
        if isinstance(inner, exp.Column):
            return self._column([part.name for part in inner.parts], scope, _may_be_no_column(inner))
        return Value(self._value(inner, scope), computed=True)

    def _value(self, node: object, scope: _Scope) -> int:
        match node:
            case list():
                return hash(tuple(self._value(item, scope) for item in node))
            case exp.Column() if _is_output(node, scope):
                return self._key(node, scope, ())
            case exp.Column():
                return self._column([part.name for part in node.parts], scope, _may_be_no_column(node)).fingerprint
            case exp.Paren() | exp.Alias() if not isinstance(node.parent, exp.Struct | exp.Pivot):
                return self._value(node.this, scope)
            case exp.Exists() if isinstance(node.this, exp.Query):
                return hash((node.key, self.query(node.this, scope).rows))
            case exp.Query() | exp.Table() if not isinstance(node, exp.Table) or isinstance(node.this, exp.Identifier):
                return self._source(node, scope).whole
            case exp.Star() if not isinstance(node.parent, exp.Count):
                return hash(tuple(source.whole for source in scope.sources.values()))
            case exp.Literal():
                return hash((node.is_string, node.this or self._blanks))
            case exp.AggFunc() | exp.Window():
                return hash((self._structure(node, scope), scope.rows))
            case exp.Expr():
                return self._structure(node, scope)
        return hash(repr(node))

    def _structure(self, node: exp.Expr, scope: _Scope, skip: Sequence[str] | set[str] = ()) -> int:
        is_word = not isinstance(node, _KEEP_CASE)
        parts = (
            (name, value.casefold() if is_word and isinstance(value, str) else self._value(value, scope))
            for name, value in sorted(node.args.items())
            if (value or value == "") and name not in skip and name != "quoted"
        )
        return hash((node.key, *parts))

    def _column(self, parts: Sequence[str], scope: _Scope, may_be_none: bool = False) -> Value:
        names = [part.casefold() for part in parts]
        level: _Scope | None = scope
        depth, searched = 0, list[Relation]()
        while level:
            if found := self._in_scope(names, level):
                return _marked(found, "outer", depth) if depth else found
            at, sources = _qualified(names, level)
            searched = [*searched, *sources] if at is None else sources
            depth += bool(level.sources)
            level = level.outer if at is None else None
        # Each engine has its own names for the columns that a query leaves unnamed.
        may_be_none |= any(name.startswith(_UNNAMED) for source in searched for name, _ in source.columns)
        if not (may_be_none or _BUILT_IN.fullmatch(names[-1]) or _BUILT_IN.fullmatch(".".join(names))):
            name = names[0 if at is None else at + 1]
            self.faults.missing[name] = frozenset().union(*(source.shows for source in searched))
        return Value(hash(tuple(names)))

    def _in_scope(self, names: Sequence[str], scope: _Scope) -> Value | None:
        at, sources = _qualified(names, scope)
        name, *fields = names if at is None else names[at + 1 :]
        if name == "*":
            return Value(sources[0].whole)
        values = [value for source in sources if (value := source.named(name))]
        if len(values) > 1 and name not in scope.merged:
            self.faults.ambiguous.add(name)
        if not values or at is not None or name in scope.merged:
            self.faults.dropped.update(
                pair for s in sources if not s.named(name) for pair in s.dropped if pair[0] == name
            )
        if not values and at is None and name in scope.sources:
            values = [Value(scope.sources[name].whole, computed=True)]
        if not values:
            values = [
                source.column(name) for source in sources if source.rest is not None and name not in source.left_out
            ]
            values += [scope.aliases[name]] if at is None and scope.aliases.get(name) not in (None, *values) else []
        if not values:
            return None
        return values[0] if len(values) == 1 and not fields else Value(hash((*values, *fields)), computed=True)


def _nested_joins(node: exp.Expr) -> list[exp.Expr]:
    """The parts of a join in brackets, whose tables are in scope like any other."""
    while isinstance(node, exp.Subquery) and not node.alias and not node.args.get("joins"):
        node = node.this
    if isinstance(node, exp.Select) or not node.args.get("joins"):
        return []
    first = node.copy()
    first.set("joins", None)
    return [first, *node.args["joins"]]


def _qualified(names: Sequence[str], scope: _Scope) -> tuple[int | None, list[Relation]]:
    """Which part of a dotted name is a source's, and the sources that the column may be in."""
    at = next((at for at, name in enumerate(names[:-1]) if name in scope.sources), None)
    return at, list(scope.sources.values()) if at is None else [scope.sources[names[at]]]


def _is_output(node: exp.Column, scope: _Scope) -> bool:
    """After the select list, a name that several sources have means the output column of that name."""
    name, clause = node.name.casefold(), node.find_ancestor(exp.Having, exp.Qualify, exp.Order, exp.Select)
    is_late = clause is not None and isinstance(clause.parent, exp.Select) and not isinstance(clause, exp.Select)
    is_shared = (
        not node.table and name in scope.aliases and sum(bool(s.named(name)) for s in scope.sources.values()) > 1
    )
    return is_late and is_shared


def _may_be_no_column(node: exp.Column) -> bool:
    """A bare name may be a date part, a parameter's name, or an alias that this engine lets the clause use."""
    if node.table:
        return False
    select, name = node.parent_select, node.name.casefold()
    if isinstance(node.parent, exp.Func) and name.removesuffix("s") in _DATE_PARTS:
        return True
    if isinstance(node.parent, exp.Kwarg | exp.PropertyEQ) and node.arg_key == "this":
        return True
    if node.find_ancestor(exp.Lambda, exp.Comprehension, exp.Pivot, exp.MatchRecognize):
        return True
    others = (item for item in (select.expressions if select else ()) if item.alias.casefold() == name)
    return any(all(column is not node for column in item.find_all(exp.Column)) for item in others)


def _with_starred(relation: Relation, node: exp.Select, scope: _Scope) -> Relation:
    """Adds what the query's stars pass on from its sources."""
    starred: list[tuple[Relation, set[str]]] = []
    for item in node.expressions:
        if isinstance(star := item.this if isinstance(item, exp.Column) else item, exp.Star):
            named = (*(star.args.get("except_") or ()), *(one.this for one in star.args.get("rename") or ()))
            left_out, table = {one.name.casefold() for one in named}, item.text("table").casefold()
            starred += ((source, left_out) for name, source in scope.sources.items() if table in ("", name))
    absent = [source.left_out | left_out for source, left_out in starred if source.rest is not None]
    return replace(
        relation,
        dropped=frozenset(pair for source, _ in starred for pair in source.dropped),
        shows=frozenset(name for source, _ in starred for name in source.shows),
        left_out=frozenset.intersection(*absent) - {name for name, _ in relation.columns} if absent else frozenset(),
    )


def _aggregates(item: exp.Expr) -> bool:
    calls = item.walk(prune=lambda node: isinstance(node, exp.Window | exp.Query))
    return any(isinstance(node, exp.AggFunc) for node in calls)


def _marked(value: Value, *marks: object) -> Value:
    return Value(hash((value.fingerprint, *marks)), value.computed)


def _placed(relation: Relation, position: int, *, repeated: bool) -> Relation:
    """One of several sources. Its place tells it from another use of the same table."""
    columns = [(name, _marked(v, position) if repeated or v.computed else v) for name, v in relation.columns]
    rest = hash((relation.rest, position)) if repeated and relation.rest is not None else relation.rest
    return replace(relation, columns=columns, rest=rest)


def _renamed(relation: Relation, node: exp.Expr) -> Relation:
    """With the names of columns that an alias gives, as in `t(a, b)`."""
    names = [name.casefold() for name in node.alias_column_names]
    if not names:
        return relation
    if relation.rest is not None:
        given = [(name, Value(hash((relation.whole, at)), computed=True)) for at, name in enumerate(names)]
        return replace(relation, columns=given, shows=frozenset())
    given = [(name, value) for name, (_, value) in zip(names, relation.columns, strict=False)]
    return replace(relation, columns=[*given, *relation.columns[len(given) :]])
