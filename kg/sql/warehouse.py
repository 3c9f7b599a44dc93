"""Reads SQL against known datasets, so that its tables land on the names that the evidence already uses."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import NamedTuple, TypeAlias

from kg.model.bindings import Binding
from kg.model.codes import Effect, Mode, Subtype
from kg.model.digests import digest_json
from kg.model.references import DatasetReference
from kg.sql.catalog import Catalog, Parts
from kg.sql.dialects import UNKNOWN
from kg.sql.lexer import Kind, tokenize
from kg.sql.memory import analysed
from kg.sql.results import OUTSIDE, SCHEMA_RENAMED, Analysis, ColumnEdge, Rename, Statement, Table, TableEdge
from kg.sql.routines import InForce

_FILE_SYSTEM = re.compile(r"(file|s3[an]?|gs|gcs|hdfs|dbfs|abfss?|wasbs?|s?ftp|https?)\b|outside$", re.IGNORECASE)
_CALLS = ("CALL", "EXEC", "EXECUTE", "DO")
_Edges: TypeAlias = list[TableEdge | ColumnEdge]


class Flow(NamedTuple):
    """An edge that SQL states. Without a source column it is at dataset grain."""

    source: DatasetReference
    source_column: str | None
    target: DatasetReference
    target_column: str | None
    mode: Mode
    subtype: Subtype = Subtype.UNSPECIFIED
    masking: bool | None = None


class Change(NamedTuple):
    """What one statement, or one reported write, does to one table. The fields are those of the record `Write`."""

    dataset: DatasetReference
    effect: Effect
    statement: int | None = None
    certain: bool = True
    if_absent: bool = False
    removes_rows: bool = False
    sets: tuple[str, ...] = ()
    columns: tuple[str, ...] | None = None
    renamed_from: DatasetReference | None = None
    follows_renames: bool = False
    flows: tuple[Flow, ...] = ()
    """The edges that this statement makes."""
    bare_query: bool = False
    """A query whose rows the caller sent to this table. Only the caller knows with what effect."""
    scratch: bool = False
    """The name is one that a script used and gave up, or only dropped. It does not become a known dataset."""
    survives_failure: bool = False
    """It can have been committed before a later statement failed."""
    replaces_view: bool = False
    renamed_to: DatasetReference | None = None
    assigns: tuple[str, ...] = ()
    """For an UPDATE: all the columns that it sets, in any row. Only a log's records keep this."""
    passing: bool = False
    binding: Binding | None = None
    alters_columns: bool = False


class Unresolved(NamedTuple):
    """A part of the lineage that the SQL does not tell, and why."""

    reason: str
    target: DatasetReference | None = None
    column: str | None = None
    unread: bool = False
    """Not even the tables that the statement reads are known."""
    unplaced: Table | None = None
    """The source that fits no dataset, if that is the reason."""

    @property
    def moves_tables(self) -> bool:
        """Whether it is the rename of a schema or a database."""
        return self.reason == SCHEMA_RENAMED


@dataclass(frozen=True)
class Script:
    flows: tuple[Flow, ...] = ()
    reads: tuple[DatasetReference, ...] = ()
    writes: tuple[DatasetReference, ...] = ()
    unresolved: tuple[Unresolved, ...] = ()
    created: Mapping[DatasetReference, tuple[str, ...]] = field(default_factory=dict)
    """All the columns of the tables that it creates."""
    premises: tuple[str, ...] = ()
    """Digests of what the result rests on beside the SQL: the dialect with the columns of the tables read, and each
    document that defines a routine which it ran."""
    changes: tuple[Change, ...] = ()
    """What its statements do to lasting tables, in order."""
    rolls_back: bool = False
    """It names tables in statements that came to nothing."""
    bodies: tuple[str, ...] = ()
    """The definitions of the routines that it ran."""
    set_aside: tuple[DatasetReference, ...] = ()
    """The temporary tables that it fills and leaves to later SQL of the same session."""
    may_copy_all_of: tuple[DatasetReference, ...] = ()
    """The tables that a `*` may read, and that may have had more columns than it was expanded to."""

    def __add__(self, other: "Script") -> "Script":
        """One script and then the other."""
        last = max((change.statement or 0 for change in self.changes), default=0)
        later = (change._replace(statement=change.statement and last + change.statement) for change in other.changes)
        return Script(
            tuple(dict.fromkeys(self.flows + other.flows)),
            tuple(dict.fromkeys(self.reads + other.reads)),
            tuple(dict.fromkeys(self.writes + other.writes)),
            tuple(dict.fromkeys(self.unresolved + other.unresolved)),
            {**self.created, **other.created},
            tuple(sorted({*self.premises, *other.premises})),
            (*(self.finished() if other != Script() else self).changes, *later),
            self.rolls_back or other.rolls_back,
            tuple(dict.fromkeys(self.bodies + other.bodies)),
            may_copy_all_of=tuple(dict.fromkeys(self.may_copy_all_of + other.may_copy_all_of)),
        )

    def finished(self) -> "Script":
        """The script where it is known to have run to its end, so that a failure can only have come after it."""
        return replace(self, changes=tuple(change._replace(survives_failure=True) for change in self.changes))

    @property
    def whole(self) -> bool:
        """Every table that it touches is known."""
        return not any(part.unread for part in self.unresolved)

    def settles(self, target: DatasetReference) -> bool:
        """Whether it tells all the tables that fed the target."""
        return target in self.writes and not any(part.unread and part.target == target for part in self.unresolved)


def file_dataset(location: str) -> DatasetReference:
    """A file under OpenLineage's naming: the bucket is the namespace, and the key is the name."""
    if location.startswith(OUTSIDE):
        return DatasetReference(OUTSIDE.rstrip(":"), location.removeprefix(OUTSIDE))
    scheme, is_url, rest = location.partition("://")
    if not is_url or scheme == "file":
        return DatasetReference("file", rest or location)
    authority, _, path = rest.partition("/")
    return DatasetReference(f"{scheme}://{authority}", path or "/")


def is_table(dataset: DatasetReference) -> bool:
    return "/" not in dataset.name and not _FILE_SYSTEM.match(dataset.namespace)


def names_table(sql: str, dataset: DatasetReference) -> bool:
    """Whether the last part of the dataset's name occurs anywhere in the text."""
    table = re.split(r"[./]", dataset.name)[-1]
    return bool(table and re.search(rf"(?<!\w){re.escape(table)}(?!\w)", sql, re.IGNORECASE))


def calls_procedure(sql: str) -> bool:
    """Whether a statement of the SQL runs a procedure or dynamic SQL."""
    if not any(word in sql.upper() for word in _CALLS):
        return False
    keys = (token.key for token in tokenize(sql, UNKNOWN) if token.kind is not Kind.SPACE)
    return any(before == ";" and key in _CALLS for before, key in pairwise([";", *keys]))


def _file_key(dataset: DatasetReference) -> tuple[str, str]:
    return dataset.namespace.rstrip(":/"), dataset.name.strip("/")


class Warehouse:
    def __init__(self, namespace: str | None, dialect: str | None, *, shares_renames: bool = True) -> None:
        """`namespace` is for the tables that only the SQL names. With None, they stay unresolved.

        Without `shares_renames`, later SQL does not hear of this SQL's renames, and so misses the triggers that move.
        """
        self.namespace, self.dialect, self._shares_renames = namespace, dialect, shares_renames
        self._catalog = Catalog()
        self._datasets: dict[Parts, DatasetReference | None] = {}  # None where several datasets share the name.
        self._parts: dict[DatasetReference, list[Parts]] = {}
        self._files: dict[tuple[str, str], DatasetReference] = {}

    def __contains__(self, dataset: DatasetReference) -> bool:
        return dataset in self._parts

    def use(self, routines: InForce) -> None:
        """From now on, calls and writes are followed into these routines."""
        self._catalog.in_force = routines

    def add(self, dataset: DatasetReference, parts: Parts | None = None) -> None:
        """Makes a dataset known, under its own name or under `parts`."""
        parts = parts or tuple(dataset.name.split("."))
        self._files.setdefault(_file_key(dataset), dataset)
        if self._datasets.setdefault(parts, dataset) != dataset:
            self._datasets[parts] = None
        if parts not in self._parts.setdefault(dataset, []):
            self._parts[dataset].append(parts)
        if parts not in self._catalog:
            self._catalog.add(parts)

    def describe(self, dataset: DatasetReference, columns: Iterable[str] | None) -> None:
        """Give all of its columns, in order, or None."""
        if dataset not in self:
            self.add(dataset)
        listed = tuple(columns or ())
        for parts in self._parts[dataset]:
            self._catalog.add(parts, listed)

    def columns(self, dataset: DatasetReference) -> tuple[str, ...] | None:
        return self._catalog.columns(self._parts[dataset][0]) if dataset in self else None

    def read(self, sql: str, *, database: str | None = None, target: DatasetReference | None = None) -> Script:
        """`target` is a known dataset, to which the last bare query goes."""
        analysis = analysed(sql, self.dialect, self._catalog, database, self._parts[target][0] if target else None)
        # Where another table takes the old name, the columns that are known under it are that other table's.
        reused = {*analysis.writes, *(rename.new for rename in analysis.renames)}
        by_rename = {rename: list(self._moved(rename, columns=rename.old not in reused)) for rename in analysis.renames}
        moved = [edge for edges in by_rename.values() for edge in edges]
        consulted = sorted({*analysis.reads, *(rename.old for rename in analysis.renames if rename.old not in reused)})
        reads = sorted({*analysis.reads, *(edge.source for edge in moved)})
        writes = sorted({*analysis.writes, *(edge.target for edge in moved)})
        edges = [*analysis.table_edges, *analysis.column_edges, *moved]
        tables = {*reads, *writes, *(end for edge in edges for end in (edge.source, edge.target))}
        tables |= {change.table for statement in analysis.statements for change in statement.changes}
        named = {table: dataset for table in tables if (dataset := self._dataset(table))}
        lost = [edge for edge in edges if edge.source not in named or edge.target not in named]
        reason = "the SQL names a table that fits no one dataset of the event"
        unresolved = [
            *self._unresolved(analysis),
            *(
                Unresolved(
                    reason, named.get(edge.target), unread=True, unplaced=None if edge.source in named else edge.source
                )
                for edge in lost
            ),
        ]
        columns = digest_json([self.dialect, [[t.parts, self._catalog.columns(t.parts)] for t in consulted]])
        defined_in = {d for routine in analysis.routines for d in self._catalog.in_force.evidence.get(routine, ())}
        return Script(
            tuple(_flow(edge, named) for edge in edges if edge.source in named and edge.target in named),
            tuple(dict.fromkeys(named[table] for table in reads if table in named)),
            tuple(dict.fromkeys(named[table] for table in writes if table in named)),
            tuple(dict.fromkeys(unresolved)),
            {named[output.table]: output.columns for output in analysis.outputs if output.table in named},
            (columns, *sorted(defined_in)),
            tuple(change for statement in analysis.statements for change in _changes(statement, by_rename, named)),
            any(statement.rolled_back for statement in analysis.statements),
            tuple(sorted(routine.sql for routine in analysis.routines)),
            tuple(filter(None, map(self._dataset, analysis.set_aside))),
        )

    def _dataset(self, table: Table) -> DatasetReference | None:
        if table.parts in self._datasets:
            return self._datasets[table.parts]
        if table.is_file and not table.parts[0].startswith("@"):
            file = file_dataset(table.parts[0])
            return self._files.get(_file_key(file), file if self.namespace else None)
        return DatasetReference(self.namespace, str(table)) if self.namespace else None

    def _unresolved(self, analysis: Analysis) -> Iterator[Unresolved]:
        for statement in analysis.statements:
            for gap in statement.gaps:
                target = self._dataset(gap.target) if gap.target else None
                yield Unresolved(gap.cause, target, gap.column, unread=not statement.reads and gap.column is None)
        for trigger in () if self._shares_renames else analysis.moved_triggers:
            yield Unresolved(f"the {trigger} is not followed to the new name of its table", unread=True)

    def _moved(self, rename: Rename, *, columns: bool) -> Iterator[TableEdge | ColumnEdge]:
        """A table that is renamed brings its rows along."""
        yield TableEdge(rename.old, rename.new, Mode.DIRECT)
        for name in (columns and self._catalog.columns(rename.old.parts)) or ():
            yield ColumnEdge(rename.old, name, rename.new, name, Mode.DIRECT, Subtype.IDENTITY, False)


def _changes(
    statement: Statement, moved: Mapping[Rename, _Edges], named: Mapping[Table, DatasetReference]
) -> Iterator[Change]:
    edges = [*statement.table_edges, *statement.column_edges, *(e for r in statement.renames for e in moved[r])]
    for change in (change for change in statement.changes if change.table in named):
        former = named.get(change.renamed_from) if change.renamed_from else None
        # Where a table of no known name took this one's place, all that is known is that the contents are new.
        effect = Effect.REPLACE if change.renamed_from and not former else change.effect
        yield Change(
            named[change.table],
            effect,
            change.step,
            change.certain,
            change.if_absent,
            change.removes_rows,
            change.sets,
            change.columns,
            former,
            change.follows_renames,
            tuple(_flow(edge, named) for edge in edges if edge.target == change.table and edge.source in named),
            change.bare_query,
            scratch=effect is Effect.DROP,
            survives_failure=change.survives_failure,
            renamed_to=named.get(change.renamed_to) if change.renamed_to else None,
            assigns=change.assigns,
            passing=change.passing,
            binding=change.binding,
            alters_columns=change.alters_columns,
        )


def _flow(edge: TableEdge | ColumnEdge, named: Mapping[Table, DatasetReference]) -> Flow:
    source, target = named[edge.source], named[edge.target]
    if isinstance(edge, TableEdge):
        return Flow(source, None, target, None, edge.mode)
    return Flow(source, edge.source_column, target, edge.target_column, edge.mode, edge.subtype, edge.masking)
