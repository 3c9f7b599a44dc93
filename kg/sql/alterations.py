"""ALTER TABLE and ALTER VIEW, as far as they move or remove data."""

from sqlglot import exp

from kg.model.codes import Mode, Subtype
from kg.sql import extents
from kg.sql.bindings import bound
from kg.sql.definitions import Definitions
from kg.sql.names import Name
from kg.sql.relations import Column, Relation
from kg.sql.results import ColumnEdge, TableEdge
from kg.sql.session import Place
from kg.sql.values import CONSTANT
from kg.sql.writer import Writer, names_of


def alter(node: exp.Alter, definitions: Definitions) -> None:
    if node.kind not in ("TABLE", "VIEW"):
        return
    scope, writer = definitions.scope, definitions.writer
    place = scope.session.place(node.this)
    for action in node.args.get("actions") or ():
        if isinstance(action, exp.AlterRename):
            definitions.rename(node.this, action.this)
        elif isinstance(action, exp.SwapTable):
            definitions.swap(place, scope.session.place(action.this))
        elif isinstance(action, exp.Query):
            rows, scope.session.bindings[place.table] = bound(action, scope)
            definitions.define(place, rows, extents.VIEW)
        elif isinstance(action, exp.RenameColumn):
            _rename_column(place, action.this, action.args["to"], writer)
        elif isinstance(action, exp.ModifyColumn) and action.args.get("rename_from"):
            _rename_column(place, action.args["rename_from"], action.this, writer)
        elif isinstance(action, exp.Drop) and action.kind in ("COLUMN", "COLUMNS"):
            _drop_columns(place, action, writer)
        elif isinstance(action, exp.ColumnDef | exp.Schema):
            _add_columns(place, action, writer)
        elif isinstance(action, exp.DropPartition | exp.Delete):
            writer.note(place, extents.REMOVE_SOME)
        elif isinstance(action, exp.AddPartition):
            writer.note(place, extents.APPEND)
        elif isinstance(action, exp.AlterColumn) and action.args.get("using"):
            writer.effects.gap("a column is recomputed as its type is changed", place.table)
            writer.note(place, extents.UNKNOWN)


def _rename_column(place: Place, old_name: exp.Expr, new_name: exp.Expr, writer: Writer) -> None:
    session, effects = writer.session, writer.effects
    old, new = session.name(old_name), session.name(new_name).stored
    if old.fit(new):
        return
    relation = session.read(place)
    known, value = relation.known(old), relation.find(old) or CONSTANT
    items = [Column(new, value) if known and item is known[0] else item for item in relation.items]
    items = items if known else [*relation.without([old]).items, Column(new, value, hidden=True)]
    if not place.temporary:
        table = place.table
        source, target = _spelling(place, old, writer), _spelling(place, session.name(new_name), writer)
        effects.writes.add(table)
        effects.table_edges.append(TableEdge(table, table, Mode.DIRECT))
        effects.column_edges.append(ColumnEdge(table, source, table, target, Mode.DIRECT, Subtype.IDENTITY, False))
    _reshape(place, Relation(tuple(items), relation.rows), [old], writer)


def _drop_columns(place: Place, action: exp.Drop, writer: Writer) -> None:
    listed = action.args.get("tables") or [action.this]
    nodes = [node for each in listed for node in (each.expressions if isinstance(each, exp.Schema) else [each])]
    # A dotted name is one field of a column, and the column stays.
    dropped = [writer.session.name(node) for node in nodes if not node.args.get("table")]
    relation = writer.session.read(place)
    _reshape(place, Relation(relation.without(dropped).items, relation.rows), dropped, writer)


def _add_columns(place: Place, action: exp.Expr, writer: Writer) -> None:
    relation = writer.session.read(place)
    listed = action.expressions if isinstance(action, exp.Schema) else [action]
    added = [writer.session.name(column) for column in listed if isinstance(column, exp.ColumnDef)]
    items = (*relation.items, *(Column(name.stored, CONSTANT) for name in added if not relation.known(name)))
    _reshape(place, Relation(items, relation.rows), [], writer)


def _spelling(place: Place, name: Name, writer: Writer) -> str:
    return writer.session.spelling(place.table, writer.spelling(place, name))


def _reshape(place: Place, relation: Relation, ended: list[Name], writer: Writer) -> None:
    if place.temporary:
        writer.session.hold(place, relation)
        return
    sets = tuple(_spelling(place, name, writer) for name in ended)
    columns = writer.session.defined[place.table] = names_of(relation)
    writer.note(place, extents.UPDATE._replace(sets=sets), columns)
    if columns is None:
        writer.note_new_columns(place)
