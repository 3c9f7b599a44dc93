"""CREATE, ALTER, DROP and COPY, as far as they move data or change what a name stands for."""

from dataclasses import dataclass, field, replace

from sqlglot import exp

from kg.sql.changes import insert_rows, place_of
from kg.sql.relations import Column, Relation, UnsupportedError, Wildcard
from kg.sql.results import Rename, Table
from kg.sql.scope import Scope
from kg.sql.session import Place, Temporary
from kg.sql.values import CONSTANT, combined, unresolved
from kg.sql.writer import Writer, names_of

_KINDS = ("TABLE", "VIEW")


@dataclass
class Lifetimes:
    """Finds the tables that a script makes and then drops or renames. A second pass sees through them."""

    made_by: dict[Table, int] = field(default_factory=dict)
    transient: set[tuple[int, Table]] = field(default_factory=set)

    def begin(self, place: Place, number: int) -> Place:
        if place.temporary and not place.table.parts[0]:
            return place
        self.made_by[place.table] = number
        return replace(place, temporary=(number, place.table) in self.transient)

    def end(self, table: Table) -> None:
        if table in self.made_by:
            self.transient.add((self.made_by.pop(table), table))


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
        return self.lifetimes.begin(place, self.writer.effects.number)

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
        if source:
            relation = scope.query(source, scope).renamed(names)
        elif like := node.find(exp.LikeProperty):
            relation, no_data = session.read(session.place(like.this)), True
        else:
            if partitions := properties.get(exp.PartitionedByProperty):
                names += [name for name in _declared(partitions.this, scope) if name not in names]
            relation = Relation(tuple(Column(name, CONSTANT) for name in names) or (Wildcard(CONSTANT),))
        if no_data:
            relation = Relation(tuple(replace(item, value=CONSTANT) for item in relation.items))
        place = self.new_place(table, temporary=temporary)
        if node.args.get("exists") and not source and not temporary:
            # The table may be there already, with other columns and with rows.
            self.lifetimes.made_by.pop(place.table, None)
            if not session.columns(place.table):
                session.defined[place.table] = names_of(relation)
        elif (source and not no_data) or place.temporary or names_of(relation):
            self.writer.create(place, relation)
        else:
            session.defined[place.table] = None
            self.writer.empty(place)
        if place.temporary and node.args.get("kind") == "VIEW" and names_of(relation):
            self._keep_view(place, node, relation)

    def _keep_view(self, place: Place, node: exp.Expr, relation: Relation) -> None:
        # Spark lets a view be replaced by one that reads it; that one is fixed when it is made.
        if all(table.name.lower() != place.table.parts[-1].lower() for table in node.expression.find_all(exp.Table)):
            self.scope.session.temporaries[place.table] = Temporary(relation, view=node.expression)

    def drop(self, node: exp.Drop) -> None:
        session = self.scope.session
        for name in (node.args.get("tables") or [node.this]) if node.kind in _KINDS else ():
            table = session.place(name).table
            self.lifetimes.end(table)
            session.temporaries.pop(table, None)

    def alter(self, node: exp.Alter) -> None:
        if node.kind not in _KINDS:
            return
        session = self.scope.session
        place = session.place(node.this)
        for action in node.args.get("actions") or ():
            if isinstance(action, exp.AlterRename):
                self.rename(node.this, action.this)
            elif isinstance(action, exp.SwapTable):
                self._swap(place, session.place(action.this))
            elif isinstance(action, exp.Query):
                self.writer.create(place, self.scope.query(action, self.scope))
            elif isinstance(action, exp.RenameColumn | exp.ColumnDef | exp.Drop | exp.Schema):
                self._alter_columns(place, action)
            elif isinstance(action, exp.AlterColumn) and action.args.get("using"):
                self.writer.effects.gap("a column is recomputed as its type is changed", place.table)

    def _alter_columns(self, place: Place, action: exp.Expr) -> None:
        session = self.scope.session
        relation = session.read(place)
        if isinstance(action, exp.RenameColumn):
            old, new = session.name(action.this), session.name(action.args["to"]).stored
            known, value = relation.known(old), relation.find(old) or CONSTANT
            items = [Column(new, value) if known and item is known[0] else item for item in relation.items]
            items = items if known else [*relation.without([old]).items, Column(new, value, hidden=True)]
            if not place.temporary:
                self.writer.effects.gap(f"the column was called {old.text} before", place.table, new)
        elif isinstance(action, exp.Drop):
            dropped = (action.args.get("tables") or [action.this]) if action.kind == "COLUMN" else []
            items = list(relation.without(map(session.name, dropped)).items)
        else:
            added = [session.name(column) for column in action.find_all(exp.ColumnDef)]
            items = [*relation.items, *(Column(n.stored, CONSTANT) for n in added if not relation.known(n))]
        relation = Relation(tuple(items), relation.rows)
        if place.temporary:
            session.temporaries[place.table] = Temporary(relation)
        else:
            session.defined[place.table] = names_of(relation)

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
        self.lifetimes.end(old.table)
        held = self._take(old)
        self._put(self.new_place(new_name, temporary=is_temporary), held)

    def _swap(self, one: Place, other: Place) -> None:
        first, second = self._take(one), self._take(other)
        self._put(other, first)
        self._put(one, second)

    def _take(self, place: Place) -> Temporary:
        session = self.scope.session
        held = Temporary(session.read(place), was=None if place.temporary else place.table)
        return session.temporaries.pop(place.table, held)

    def _put(self, place: Place, held: Temporary) -> None:
        session = self.scope.session
        if place.temporary:
            session.temporaries[place.table] = held
        elif held.was is None:
            self.writer.create(place, held.relation)
        elif held.was != place.table:
            session.defined[place.table] = names_of(held.relation)
            self.writer.effects.renames.append(Rename(held.was, place.table))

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
            for file in ends:
                self.writer.create(session.place(file), rows)
            return
        place = place_of(node.this, self.writer)
        if not ends:
            self.writer.add(place, Relation((), unresolved("the rows come from the client or from a program")))
        for end in ends:
            rows = self.scope.query(end, self.scope) if isinstance(end, exp.Query) else self._file(end)
            if place.table.is_file:
                self.writer.create(place, rows)
            elif isinstance(end, exp.Query):
                self.writer.add(place, insert_rows(node, rows, self.scope, self.writer))
            else:
                # Whether a file's columns are matched by name or by position depends on its format.
                value = combined([rows.everything(), unresolved("a file's columns are not matched to the table's")])
                self.writer.add(place, Relation((Wildcard(value),), rows.rows))

    def _file(self, node: exp.Expr) -> Relation:
        if node.is_string and not node.name:
            raise UnsupportedError("the name of a table or file is computed or was removed")
        return self.scope.session.read(self.scope.session.place(node))


_TEMPORARY = {exp.TemporaryProperty, exp.VolatileProperty}
# There an unqualified new name is in the current schema; elsewhere the table stays in its own.
_RENAME_MOVES = frozenset({"snowflake", "mysql"})


def _declared(node: exp.Expr, scope: Scope) -> list[str]:
    columns = node.expressions if isinstance(node, exp.Schema) else []
    return [scope.session.name(c).stored for c in columns if isinstance(c, exp.ColumnDef | exp.Identifier)]
