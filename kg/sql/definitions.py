"""CREATE, DROP, RENAME and COPY, as far as they move data or change what a name stands for."""

from dataclasses import dataclass, replace

from sqlglot import exp

from kg.model.codes import Effect
from kg.sql import extents
from kg.sql.bindings import bound
from kg.sql.changes import insert_rows, place_of
from kg.sql.extents import Extent
from kg.sql.lifetimes import Lifetimes
from kg.sql.relations import Column, Relation, UnsupportedError, Wildcard
from kg.sql.results import OUTSIDE, Rename
from kg.sql.scope import Scope
from kg.sql.session import Place, Temporary
from kg.sql.values import CONSTANT, combined, unresolved
from kg.sql.writer import Writer, names_of

_KINDS = ("TABLE", "VIEW")


@dataclass(frozen=True)
class Definitions:
    scope: Scope
    writer: Writer
    lifetimes: Lifetimes

    def new_place(self, table: exp.Expr, *, temporary: bool) -> Place:
        session = self.scope.session
        if temporary and not table.args.get("db"):
            return session.new_temporary(table)
        place = session.place(table, creating=True)
        if temporary:
            return replace(place, temporary=True)
        place = self.lifetimes.begin(place, session.number)
        if place.temporary and place.table.parts[0]:
            # The new table is seen through, but a table that had its name before is gone.
            self.writer.note(replace(place, temporary=False), extents.DROP)
        return place

    def define(self, place: Place, relation: Relation, extent: Extent) -> None:
        self.writer.create(place, relation, extent)
        if extent.effect is Effect.VIEW and not place.temporary:
            # A view goes on reading its tables by name, so they cannot be seen through.
            for table in self.writer.effects.reads:
                self.lifetimes.made_by.pop(table, None)

    def create(self, node: exp.Create | exp.Cache) -> None:
        if str(node.args.get("kind") or "TABLE").upper() not in _KINDS:
            return
        session, scope = self.scope.session, self.scope
        table = node.this.this if isinstance(node.this, exp.Schema) else node.this
        properties = {type(p): p for p in (node.args.get("properties") or exp.Properties()).expressions}
        if isinstance(node, exp.Cache) and not node.expression:
            return
        temporary = isinstance(node, exp.Cache) or bool(properties.keys() & _TEMPORARY)
        names = _declared(node.this, scope)
        no_data = exp.WithDataProperty in properties and properties[exp.WithDataProperty].args.get("no")
        source = node.expression or (node.args["clone"].this if node.args.get("clone") else None)
        binding = None
        if source and node.args.get("kind") == "VIEW":
            relation, binding = bound(source, scope, has_names=bool(names))
            relation = relation.renamed(names)
        elif source:
            relation = scope.query(source, scope).renamed(names)
        elif like := node.find(exp.LikeProperty):
            relation, no_data = session.read(session.place(like.this)), True
            if names or len(list(node.find_all(exp.LikeProperty))) > 1:
                relation = Relation((Wildcard(CONSTANT),))
        elif exp.InheritsProperty in properties:
            relation = Relation((Wildcard(CONSTANT),))
        else:
            if partitions := properties.get(exp.PartitionedByProperty):
                names += [name for name in _declared(partitions.this, scope) if name not in names]
            relation = Relation(tuple(Column(name, CONSTANT) for name in names) or (Wildcard(CONSTANT),))
        if source and (receiver := properties.get(exp.ToTableProperty)):
            # ClickHouse's materialized view keeps no rows of its own, and sends them to this table by name.
            self.writer.add(session.place(receiver.this), relation, extents.APPEND)
            relation = session.read(session.place(receiver.this))
            self.writer.create(self.new_place(table, temporary=False), relation, extents.VIEW)
            return
        if no_data:
            relation = Relation(tuple(replace(item, value=CONSTANT) for item in relation.items))
        place = self.new_place(table, temporary=temporary)
        session.bindings[place.table] = binding
        extent = _extent_of(node, set(properties), filled=bool(source))
        if_absent = bool(node.args.get("exists")) and not temporary
        if if_absent and place.table not in session.dropped:
            extent = (extents.VIEW if extent.effect is Effect.VIEW else extents.APPEND)._replace(if_absent=True)
            self.lifetimes.if_absent.add((session.number, place.table))
            if place.temporary and source:
                relation = relation.with_rows(unresolved("a table that may have been there before is read and dropped"))
        session.dropped.discard(place.table)
        session.partitioned.pop(place.table, None)
        copies_layout = node.args.get("clone") or node.find(exp.LikeProperty)
        if extent == extents.REPLACE and not (copies_layout or session.guarded):
            session.partitioned[place.table] = bool(properties.keys() & _PARTITIONED)
        if if_absent and not source:
            # The table may be there already, with other columns and with rows.
            self.lifetimes.made_by.pop(place.table, None)
            if not session.columns(place.table):
                session.defined[place.table] = names_of(relation)
            self.writer.note(place, extent)
        elif (source and not no_data) or place.temporary or names_of(relation):
            kept = session.columns(place.table) if extent.if_absent and not place.temporary else None
            self.define(place, relation, extent)
            if kept:
                # A table that is there already keeps its own columns.
                session.defined[place.table] = kept
        else:
            session.defined[place.table] = None
            self.writer.empty(place, extent)
            self.writer.note_new_columns(place)
        if place.temporary and node.args.get("kind") == "VIEW" and names_of(relation):
            self._keep_view(place, node, relation)

    def _keep_view(self, place: Place, node: exp.Expr, relation: Relation) -> None:
        # Spark lets a view be replaced by one that reads it; that one is fixed when it is made.
        if all(table.name.lower() != place.table.parts[-1].lower() for table in node.expression.find_all(exp.Table)):
            self.scope.session.temporaries[place.table] = Temporary(relation, view=node.expression, is_view=True)

    def drop(self, node: exp.Drop) -> None:
        session = self.scope.session
        for name in (node.args.get("tables") or [node.this]) if node.kind in _KINDS else ():
            place = session.place(name)
            if node.args.get("temporary") and not place.temporary:
                continue
            self.lifetimes.end(place.table)
            session.temporaries.pop(place.table, None)
            self.writer.note(place, extents.DROP)
            if not session.guarded:
                session.dropped.add(place.table)

    def rename(self, old_name: exp.Expr, new_name: exp.Expr) -> None:
        session = self.scope.session
        old = session.place(old_name)
        if not new_name.args.get("db") and old_name.args.get("db") and session.dialect.name not in _RENAME_MOVES:
            new_name = exp.Table(
                this=new_name.this.copy(),
                **{k: v.copy() for k in ("db", "catalog") if (v := old_name.args.get(k))},
            )
        elif not new_name.args.get("db") and old_name.args.get("db") and not (session.schema or session.database):
            self.writer.effects.gap("the table is renamed into the current schema, which is unknown", old.table)
        is_temporary = old.temporary and old.table not in self.lifetimes.made_by
        made = self.lifetimes.made_by.get(old.table)
        if (made, old.table) in self.lifetimes.if_absent:
            # What gets the new name may be an older table, with all that it held.
            del self.lifetimes.made_by[old.table]
            made = None
        self.lifetimes.end(old.table)
        held = self._take(old)
        new = self.new_place(new_name, temporary=is_temporary)
        if made is not None:
            self.lifetimes.renamed[made, old.table] = session.number, new.table
        session.bindings[new.table] = session.bindings.pop(old.table, None)
        self._put(new, held)

    def swap(self, one: Place, other: Place) -> None:
        first, second = self._take(one), self._take(other)
        self._put(other, first)
        self._put(one, second)

    def _take(self, place: Place) -> Temporary:
        session = self.scope.session
        read_at = frozenset({(place.table, session.number)})
        held = Temporary(session.read(place), was=None if place.temporary else place.table, read_at=read_at)
        session.partitioned.pop(place.table, None)
        return session.temporaries.pop(place.table, held)

    def _put(self, place: Place, held: Temporary) -> None:
        session = self.scope.session
        session.dropped.discard(place.table)
        if place.temporary:
            session.temporaries[place.table] = held
            if held.was and (held.was, session.number) in held.read_at:
                self.writer.note(Place(held.was), extents.DROP)
        elif held.was is None:
            self.define(place, held.relation, extents.VIEW if held.is_view else extents.REPLACE)
        else:
            self.lifetimes.moved_on |= held.read_at
            if held.was != place.table:
                session.defined[place.table] = names_of(held.relation)
                self.writer.effects.renames.append(Rename(held.was, place.table))
                self.writer.note(place, Extent(Effect.RENAME), renamed_from=held.was)

    def copy(self, node: exp.Copy) -> None:
        session, files = self.scope.session, node.args.get("files") or []
        # STDIN, STDOUT and PROGRAM parse as names; Snowflake's stages and tables do too.
        ends = [file for file in files if file.is_string or isinstance(file, exp.Table | exp.Query)]
        if not node.args.get("kind"):
            own = node.this.this if isinstance(node.this, exp.Schema) else node.this
            rows = self.scope.query(own, self.scope)
            if names := [session.name(c) for c in node.this.expressions if isinstance(node.this, exp.Schema)]:
                rows = Relation(tuple(Column(n.stored, rows.find(n) or CONSTANT) for n in names), rows.rows)
            self.writer.effects.read(rows)
            if not ends:
                self.export(None, rows, extents.APPEND, "client" if files[0].name.upper() == "STDOUT" else "program")
            for file in ends:
                self.writer.create(session.place(file), rows, extents.of_export(node, session.place(file)))
            return
        place = place_of(node.this, self.writer)
        if not ends:
            self.writer.add(
                place, Relation((), unresolved("the rows come from the client or from a program")), extents.APPEND
            )
        for end in ends:
            rows = self.scope.query(end, self.scope) if isinstance(end, exp.Query) else self._file(end)
            if place.table.is_file:
                self.writer.create(place, rows, extents.of_export(node, place))
            elif isinstance(end, exp.Query):
                self.writer.add(place, insert_rows(node, rows, self.scope, self.writer), extents.APPEND)
            else:
                # Whether a file's columns are matched by name or by position depends on its format.
                value = combined([rows.everything(), unresolved("a file's columns are not matched to the table's")])
                self.writer.add(place, Relation((Wildcard(value),), rows.rows), extents.APPEND)

    def export(self, location: str | None, rows: Relation, extent: Extent, unnamed: str = "unnamed file") -> None:
        """Writes rows to a file. Where there is no location, they join all that has left the database in that way."""
        session = self.scope.session
        self.writer.create(session.file(location or OUTSIDE + unnamed), rows, extent if location else extents.APPEND)

    def _file(self, node: exp.Expr) -> Relation:
        if node.is_string and not node.name:
            raise UnsupportedError("the name of a table or file is computed or was removed")
        return self.scope.session.read(self.scope.session.place(node))


_TEMPORARY = {exp.TemporaryProperty, exp.VolatileProperty}
# There an unqualified new name is in the current schema; elsewhere the table stays in its own.
_RENAME_MOVES = frozenset({"snowflake", "mysql"})
_PARTITIONED = {exp.PartitionedByProperty, exp.PartitionByRangeProperty, exp.PartitionByListProperty}
_OVER_OTHER_DATA = {exp.ExternalProperty, exp.LocationProperty}


def _extent_of(node: exp.Expr, properties: set[type], *, filled: bool) -> Extent:
    if node.args.get("kind") == "VIEW" and exp.MaterializedProperty not in properties:
        return extents.VIEW
    # A table that is laid over files shows what they held, and a streaming table keeps its rows when it is refreshed.
    keeps_rows = node.args.get("refresh") or (not filled and properties & _OVER_OTHER_DATA)
    return extents.UNKNOWN if keeps_rows else extents.REPLACE


def _declared(node: exp.Expr, scope: Scope) -> list[str]:
    columns = node.expressions if isinstance(node, exp.Schema) else []
    return [scope.session.name(c).stored for c in columns if isinstance(c, exp.ColumnDef | exp.Identifier)]
