"""What a script's statements share: defaults, temporary tables, variables, and tables that it defined."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sqlglot import exp

from kg.model.bindings import Binding
from kg.sql.catalog import Catalog
from kg.sql.dialects import Case, Dialect
from kg.sql.endings import Temporaries
from kg.sql.names import Name
from kg.sql.relations import Relation, UnsupportedError, opaque, stored
from kg.sql.results import Table
from kg.sql.routines import RoutineChange
from kg.sql.values import Value, unresolved

_FILE_FORMATS = frozenset({"parquet", "csv", "json", "orc", "avro", "delta", "text", "binaryfile"})
_DATA_SUFFIXES = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".ndjson", ".gz", ".zst", ".xlsx")
_TWO_LEVELS = frozenset({"mysql", "hive", "spark", "clickhouse", "starrocks", "doris", "teradata"})
_TEMPORARY_SCHEMAS = frozenset({"pg_temp", "temp", "_session", "tempdb"})


@dataclass(frozen=True)
class Temporary:
    """A table that is seen through: reading it reads whatever was put into it."""

    relation: Relation
    view: exp.Expr | None = None
    """A view shows its tables as they are when it is read."""
    was: Table | None = None
    """The lasting table that this one was, before a rename."""
    read_at: frozenset[tuple[Table, int]] = frozenset()
    """The lasting tables that it was filled from, each with the statement that read it."""
    is_view: bool = False


@dataclass(frozen=True)
class Place:
    """What a table's name in the SQL stands for."""

    table: Table
    temporary: bool = False
    doubt: str | None = None


@dataclass
class Session:
    dialect: Dialect
    catalog: Catalog
    database: Name | None = None
    schema: Name | None = None
    search_path: list[Name] = field(default_factory=list)
    temporaries: dict[Table, Temporary] = field(default_factory=dict)
    defined: dict[Table, tuple[str, ...] | None] = field(default_factory=dict)
    variables: dict[str, Value] = field(default_factory=dict)
    records: dict[str, Relation] = field(default_factory=dict)
    """The variables that hold a row."""
    definitions: list[RoutineChange] = field(default_factory=list)
    """What the script has done to routines so far."""
    hiding: Temporaries = field(default_factory=Temporaries)
    """The temporary tables that hide a lasting one, whose triggers then outlast a DROP."""
    call: Callable[..., Relation | None] = lambda *_: None
    """Gives the result of a user's function, if its body is known. See `bodies.function_result`."""
    unread: set[Table] = field(default_factory=set)
    """The temporary tables that have not been read since they were filled."""
    target: Table | None = None
    """Where a bare query's rows go. The query may read it, whether or not the catalog has it."""
    spellings: dict[tuple[Table, str], str] = field(default_factory=dict)
    steps: int = 0
    number: int = 0
    """That of the statement which is being read."""
    guarded: bool = False
    """That statement may not have taken effect."""
    read_at: set[tuple[Table, int]] = field(default_factory=set)
    """The lasting tables that it has drawn on, each with the statement that read it."""
    read_into_variables: dict[Table, int] = field(default_factory=dict)
    reshaped: frozenset[Table] = frozenset()
    """The tables that the script goes on to rebuild. The catalog may list only the columns that they have after it."""
    open_names: set[str] = field(default_factory=set)
    """The unqualified names in a query that a new column would take over."""
    contested: set[Table] = field(default_factory=set)
    """The tables of which a query uses a whole row, or a column whose name would find something else if it went."""
    bindings: dict[Table, Binding | None] = field(default_factory=dict)
    """Those of the views that the script has made."""
    dropped: set[Table] = field(default_factory=set)
    partitioned: dict[Table, bool] = field(default_factory=dict)
    """Whether each table that the script itself created has partitions."""
    dynamic_overwrite: bool | None = None
    """Whether the script has told Spark to overwrite only the partitions that it writes. None if it has not said."""

    def spend(self) -> None:
        self.steps += 1
        if self.steps > 20_000:
            raise UnsupportedError("the statement is too complex to analyse")

    def name(self, node: exp.Expr) -> Name:
        """The name of a column, alias or CTE."""
        if isinstance(node, exp.Column | exp.ColumnDef):
            node = node.this
        return Name(node.name, bool(node.args.get("quoted")), self.dialect.columns)

    def given(self, text: str | None) -> Name | None:
        """A default from the caller, who spells it as the catalog does."""
        return Name(text, True, self.dialect.tables) if text else None

    def file(self, path: str) -> Place:
        if not path:
            raise UnsupportedError("the name of a table or file is computed or was removed")
        return Place(Table((path,), (path,) in self.catalog, is_file=True))

    def place(self, node: exp.Expr, *, creating: bool = False) -> Place:
        node = self._spelled_out(node)
        if path := self._path(node):
            return self.file(path)
        names = self._names(node)
        if temporary := self._temporary(names):
            return temporary
        if len(names) == 1 and not creating:
            for schema in self.search_path:
                if (place := self._lasting([schema, *names])).table.in_catalog or place.table in self.defined:
                    return place
            if len(self.search_path) > 1:
                doubt = f"table {names[0].text} may be in any schema of the search path"
                return Place(Table((names[0].normalised,)), doubt=doubt)
        place = self._lasting(names)
        return replace(place, temporary=place.table in self.temporaries)

    def new_temporary(self, node: exp.Expr) -> Place:
        return Place(_temporary_key(self._names(self._spelled_out(node))[-1]), temporary=True)

    def columns(self, table: Table) -> tuple[str, ...] | None:
        return self.defined[table] if table in self.defined else self.catalog.columns(table.parts)

    def spelling(self, table: Table, column: str) -> str:
        """Where case does not matter and no catalog gives the spelling, the first one stands for all."""
        if self.dialect.columns is not Case.IGNORED or self.catalog.columns(table.parts):
            return column
        return self.spellings.setdefault((table, column.lower()), column)

    def read(self, place: Place, *, in_place: bool = False) -> Relation:
        if not place.temporary:
            self.read_at.add((place.table, self.number))
            more = place.table in self.reshaped and place.table not in self.defined
            relation = stored(place.table, self.columns(place.table), in_place=in_place, more=more)
            return relation.with_rows(unresolved(place.doubt)) if place.doubt else relation
        if place.table in self.temporaries:
            self.unread.discard(place.table)
            self.read_at |= self.temporaries[place.table].read_at
            return self.temporaries[place.table].relation
        return opaque("a temporary table was filled outside this script")

    def hold(self, place: Place, relation: Relation, *, is_view: bool = False) -> None:
        """Gives a temporary table these contents."""
        self.temporaries[place.table] = Temporary(relation, read_at=frozenset(self.read_at), is_view=is_view)
        self.unread.add(place.table)

    def set_aside(self) -> tuple[Table, ...]:
        """The temporary tables that hold rows of lasting ones, and that nothing has read."""
        left = (t for t in self.unread if t in self.temporaries and self.temporaries[t].read_at)
        return tuple(sorted(Table(tuple(filter(None, t.parts))) for t in left if t.parts[-1][0] != "@"))

    def _spelled_out(self, node: exp.Expr) -> exp.Expr:
        inner = node.this if isinstance(node, exp.Table) else node
        if isinstance(inner, exp.DynamicIdentifier | exp.TableFromRows):
            if not (inner.this.is_string and inner.this.name):
                raise UnsupportedError("the name of a table or file is computed or was removed")
            return exp.to_table(inner.this.name, dialect=self.dialect.name)
        return node

    def _path(self, node: exp.Expr) -> str | None:
        text = node.name
        if node.is_string or text.startswith("@"):
            return text
        if not isinstance(node, exp.Table):
            return None
        if node.db.lower() in _FILE_FORMATS and "/" in text:
            return text
        looks_like_file = "/" in text or text.lower().endswith(_DATA_SUFFIXES)
        return text if looks_like_file and not node.db else None

    def _names(self, node: exp.Expr) -> list[Name]:
        if not isinstance(node, exp.Table):
            raise UnsupportedError("the name of a table or file is computed or was removed")
        if isinstance(node.this, exp.Parameter) and self.dialect.name == "tsql":
            return [Name("@" + node.this.name, False, self.dialect.tables)]
        parts = node.parts
        if not parts or not all(isinstance(part, exp.Identifier) and part.name for part in parts):
            raise UnsupportedError("the name of a table or file is computed or was removed")
        names = [Name(part.name, bool(part.args.get("quoted")), self.dialect.tables) for part in parts]
        if parts[-1].args.get("temporary") or parts[-1].args.get("global_"):
            return [replace(names[-1], text="#" + names[-1].text)]
        if node.catalog and not node.db:
            names.insert(1, Name("dbo", False, self.dialect.tables))
        return names

    def _temporary(self, names: list[Name]) -> Place | None:
        key = _temporary_key(names[-1])
        schema = names[-2].text.lower() if len(names) > 1 else None
        by_spelling = names[-1].text[0] in "#@" or schema in ("pg_temp", "_session")
        shadows = key in self.temporaries and (schema is None or schema in _TEMPORARY_SCHEMAS)
        if key in self.temporaries and not shadows and self.dialect.name in ("snowflake", "mysql"):
            # There a temporary table lives in an ordinary schema.
            shadows = self._lasting(names).table == self._lasting(names[-1:]).table
        return Place(key, temporary=True) if by_spelling or shadows else None

    def _lasting(self, names: list[Name]) -> Place:
        database, schema = self.database, self.schema
        if self.dialect.name in _TWO_LEVELS and not schema:
            database, schema = None, database
        full = [schema, *names] if schema and len(names) == 1 else names
        full = [database, *full] if database and len(full) == 2 else full
        found = self.catalog.ending_in(full, database if len(full) == 1 else None)
        # The catalog may leave out leading parts that the defaults supply.
        for start in range(1, len(full)):
            default = [database, schema][3 - len(full) + start - 1] if len(full) <= 3 else None
            if found or not default or not full[start - 1].fit(default.text):
                break
            found = [p for p in self.catalog.ending_in(full[start:]) if len(p) == len(full) - start]
        if not found and self.dialect.name == "duckdb" and len(names) == 2:
            found = self.catalog.ending_in([names[0], replace(names[0], text="main"), names[1]])
        found = [parts for parts in found if len(parts) == len(full)] or found
        if len(found) == 1:
            return Place(Table(found[0], in_catalog=True))
        if not found and self.target and _names_it(full, self.target):
            return Place(self.target)
        parts = tuple(n.text if n is database or n is schema else n.normalised for n in full)
        doubt = f"table {'.'.join(parts)} matches more than one known table" if found else None
        return Place(Table(parts), doubt=doubt)


def _names_it(names: list[Name], table: Table) -> bool:
    return len(names) == len(table.parts) and all(map(Name.fit, names, table.parts))


def _temporary_key(name: Name) -> Table:
    # No lasting table has an empty part, so the two kinds cannot collide.
    return Table(("", name.normalised))
