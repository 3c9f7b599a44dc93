"""Sends one parsed statement to the code for its kind."""

from sqlglot import exp

from kg.sql import extents
from kg.sql.alterations import alter
from kg.sql.bindings import bound
from kg.sql.changes import insert_many
from kg.sql.definitions import Definitions
from kg.sql.expressions import evaluate
from kg.sql.queries import with_ctes
from kg.sql.relations import Column, Relation, UnsupportedError
from kg.sql.session import Place
from kg.sql.values import CONSTANT, Value, combined


def run_statement(node: exp.Expr, target: Place | None, definitions: Definitions) -> Relation | None:
    """`target` is where the rows go if the statement is a bare query. Without one, they are returned."""
    scope, writer = definitions.scope, definitions.writer
    if isinstance(node, exp.Insert | exp.Update | exp.Delete | exp.Merge):
        returned = scope.query(node, scope)
        return returned if node.args.get("returning") else None
    if isinstance(node, exp.Query | exp.Values | exp.Pivot):
        return _query(node, target, definitions)
    if isinstance(node, exp.MultitableInserts):
        insert_many(node, with_ctes(node, scope), writer)
    elif isinstance(node, exp.Create | exp.Cache):
        Definitions(with_ctes(node, scope), writer, definitions.lifetimes).create(node)
    elif isinstance(node, exp.Drop):
        definitions.drop(node)
    elif isinstance(node, exp.Alter):
        alter(node, definitions)
    elif isinstance(node, exp.Copy):
        definitions.copy(node)
    elif isinstance(node, exp.TruncateTable):
        for table in node.expressions:
            partition = node.args.get("partition") or table.args.get("partition")
            writer.empty(scope.session.place(table), extents.REMOVE_SOME if partition else extents.of_emptying(table))
    elif isinstance(node, exp.Declare):
        for item in node.expressions:
            _declare(item, definitions)
    elif isinstance(node, exp.Set):
        for pair in (item.this for item in node.expressions if isinstance(item.this, exp.EQ)):
            _assign(pair.this, evaluate(pair.expression, scope), definitions)
    else:
        raise UnsupportedError("this kind of statement is not supported")
    return None


def _query(node: exp.Expr, target: Place | None, definitions: Definitions) -> Relation | None:
    scope, writer = definitions.scope, definitions.writer
    first = node
    while isinstance(first, exp.SetOperation | exp.Subquery):
        first = first.this
    if target:
        rows, scope.session.bindings[target.table] = bound(node, scope)
    else:
        rows = scope.query(node, scope)
    assigned = [part.this if isinstance(part, exp.EQ | exp.PropertyEQ) else None for part in first.expressions]
    if isinstance(into := first.args.get("into"), exp.Into):
        if isinstance(into.this.this, exp.Parameter):
            _assign(into.this.this, combined([rows.everything(), rows.rows]), definitions)
        else:
            writer.create(definitions.new_place(into.this, temporary=bool(into.args.get("temporary"))), rows)
    elif assigned and all(isinstance(name, exp.Parameter) for name in assigned):
        for name, item in zip(assigned, rows.items, strict=True):
            _assign(name, combined([item.value, rows.rows]), definitions)
    elif target:
        writer.create(target, rows, extents.UNKNOWN._replace(bare_query=True))
    else:
        writer.effects.read(rows)
        for cause in sorted(rows.rows.gaps):
            writer.effects.gap(cause)
        return rows
    return None


def _declare(item: exp.Expr, definitions: Definitions) -> None:
    scope, kind = definitions.scope, item.args.get("kind")
    for name in item.this if isinstance(item.this, list) else [item.this]:
        if isinstance(kind, exp.Schema):
            columns = [scope.session.name(c).stored for c in kind.expressions if isinstance(c, exp.ColumnDef)]
            place = scope.session.new_temporary(exp.Table(this=name.copy()))
            definitions.writer.create(place, Relation(tuple(Column(c, CONSTANT) for c in columns)))
        else:
            _assign(name, evaluate(item.args.get("default") or None, scope), definitions)


def _assign(name: exp.Expr | None, value: Value, definitions: Definitions) -> None:
    session = definitions.scope.session
    definitions.writer.effects.reads |= value.tables
    for cause in sorted(value.unseen):
        definitions.writer.effects.gap(cause)
    session.read_into_variables.update(pair for pair in sorted(session.read_at) if pair[0] in value.tables)
    if isinstance(name, exp.Tuple):
        for part in name.expressions:
            _assign(part, value.doubted("several variables are set at once"), definitions)
    elif name is not None:
        sigil = isinstance(name, exp.Parameter) or session.dialect.name == "snowflake"
        session.variables["@" * sigil + name.name.lower()] = value
