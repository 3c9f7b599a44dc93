"""Reads the SQL that an attempt ran, against the datasets that its events name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias

from kg.model.codes import RunState
from kg.model.references import DatasetReference
from kg.sources.openlineage.execution import Execution, Facets, Producer, dataset_of
from kg.sources.openlineage.structure import Try
from kg.sql.dialects import UNKNOWN, dialect_named
from kg.sql.warehouse import Script, Warehouse

_Listed: TypeAlias = Mapping[DatasetReference, Facets]

_FILE_SYSTEM = re.compile(r"(file|s3[an]?|gs|gcs|hdfs|dbfs|abfss?|wasbs?|s?ftp|https?)\b", re.IGNORECASE)
_MAKES_TABLES = re.compile(r"\b(create|into)\b", re.IGNORECASE)


def attach_scripts(tries: Iterable[Try]) -> None:
    """In the order in which the attempts ended, so that a table's columns are known once a task has created it."""
    ours = (attempt for attempt in tries if attempt.execution.events and not attempt.execution.is_dbt)
    ordered = sorted(ours, key=lambda attempt: attempt.execution.events[-1].order)
    tables = _RunTables(ordered)
    for attempt in ordered:
        _attach(attempt, tables)


def query_of(execution: Execution) -> str:
    return str(execution.job_facets["sql"].get("query", "")).strip()


def is_table(dataset: DatasetReference) -> bool:
    return "/" not in dataset.name and not _FILE_SYSTEM.match(dataset.namespace)


def names_table(sql: str, dataset: DatasetReference) -> bool:
    table = re.split(r"[./]", dataset.name)[-1]
    return bool(table and re.search(rf"(?<!\w){re.escape(table)}(?!\w)", sql, re.IGNORECASE))


def _last_name(dataset: DatasetReference) -> str:
    return dataset.name.rpartition(".")[2].casefold()


def _listed(attempt: Try) -> _Listed:
    listed: dict[DatasetReference, Facets] = defaultdict(Facets)
    for part in (attempt.execution, *attempt.statements):
        for dataset, facets in (*part.inputs.items(), *part.outputs.items()):
            listed[dataset].update(facets)
    return dict(listed)


def _schema(facets: Facets) -> tuple[str, ...]:
    return tuple(field["name"] for field in facets["schema"].get("fields", ()))


def _namespace(datasets: Iterable[DatasetReference]) -> str | None:
    """The one in which the SQL ran, if these leave no doubt of it."""
    namespaces = {dataset.namespace for dataset in datasets if is_table(dataset)}
    namespaces = {name for name in namespaces if dialect_named(name) is not UNKNOWN} or namespaces
    return next(iter(namespaces)) if len(namespaces) == 1 else None


class _RunTables:
    """The tables that any task of the run lists. They serve where a producer could not read a task's SQL."""

    def __init__(self, tries: Sequence[Try]) -> None:
        self.columns: dict[DatasetReference, tuple[str, ...]] = {}
        self._by_name: dict[str, dict[DatasetReference, None]] = defaultdict(dict)
        for dataset, facets in (item for attempt in tries for item in _listed(attempt).items() if is_table(item[0])):
            self._by_name[_last_name(dataset)][dataset] = None
            if columns := _schema(facets):
                self.columns.setdefault(dataset, columns)
        self.namespace = _namespace(dataset for named in self._by_name.values() for dataset in named)

    def named_in(self, sql: str, namespace: str | None, besides: Iterable[DatasetReference]) -> list[DatasetReference]:
        words = set(re.findall(r"\w+", sql.casefold())) - set(map(_last_name, besides))
        return [d for word in sorted(words) for d in self._by_name.get(word, ()) if d.namespace == namespace]


def _attach(attempt: Try, tables: _RunTables) -> None:
    own = attempt.execution
    done = (s for s in attempt.statements if s.state is RunState.SUCCEEDED and query_of(s))
    statements = sorted(done, key=lambda statement: (statement.events[0].time, len(statement.name), statement.name))
    # An operator's statements repeat its own SQL. Those of a hook are all there is, and may share temporary tables.
    flat = "".join(query_of(own).split())
    others = (query_of(s) for s in statements if "".join(query_of(s).split()).rstrip(";") not in flat)
    if own.is_stream or not (sql := ";\n".join(filter(None, [query_of(own), *others]))):
        return
    listed = _listed(attempt)
    tables.columns.update((dataset, columns) for dataset, facets in listed.items() if (columns := _schema(facets)))
    if not (script := _read(sql, [own, *statements], listed, tables)):
        return
    if own.state is RunState.SUCCEEDED:
        tables.columns.update(script.created)
    if own.producer is not Producer.AIRFLOW:
        own.script, own.sql = script, sql
        own.also = tuple(event for statement in statements for event in statement.events)
    elif script.writes or _MAKES_TABLES.search(sql):
        attempt.execution = _corrected(own, statements, sql, script, listed)
        attempt.statements = [statement for statement in attempt.statements if statement not in statements]
    else:
        # An operator that only queries may send the rows anywhere, and it alone knows where.
        own.script = Script(blanks=script.blanks) if script.blanks else None


def _read(sql: str, parts: Sequence[Execution], listed: _Listed, tables: _RunTables) -> Script | None:
    """None where the namespace is not known, since a table's name alone identifies nothing."""
    # An engine lists all that it touched, often by path, so a further name would only be a second one for the same.
    is_engine = parts[0].producer is Producer.ENGINE
    namespace = None if is_engine else _namespace(listed) if listed else tables.namespace
    borrowed = tables.named_in(sql, namespace, listed)
    if not (listed or borrowed):
        return None
    stated = next(filter(None, (part.job_facets["sql"].get("dialect") for part in parts)), None)
    warehouse = Warehouse(namespace, stated or (parts[0].integration if is_engine else namespace))
    known = [*listed, *borrowed]
    for dataset in known:
        facets = listed.get(dataset, Facets())
        warehouse.add(dataset)
        for other in facets["symlinks"].get("identifiers", ()):
            warehouse.add(dataset, tuple(dataset_of(other).name.split(".")))
        warehouse.describe(dataset, _schema(facets) or tables.columns.get(dataset))
    databases = {d.name.partition(".")[0] for d in known if d.namespace == namespace and d.name.count(".") == 2}
    script = warehouse.read(sql, database=databases.pop() if len(databases) == 1 else None)
    # A task that lists nothing is placed beside the others only if it touches one of their tables.
    return script if listed or set(borrowed) & {*script.reads, *script.writes} else None


def _corrected(own: Execution, statements: Sequence[Execution], sql: str, script: Script, listed: _Listed) -> Execution:
    """Airflow lists a script's temporary tables too. One that it found a schema for is real."""

    def is_real(dataset: DatasetReference) -> bool:
        return bool(_schema(listed[dataset])) or not (script.whole and is_table(dataset) and names_table(sql, dataset))

    parts = [own, *statements]
    inputs = [dataset for part in parts for dataset in part.inputs if dataset in script.reads or is_real(dataset)]
    outputs = [dataset for part in parts for dataset in part.outputs if dataset in script.writes or is_real(dataset)]
    execution = own.with_datasets([*inputs, *script.reads], [*outputs, *script.writes], statements=statements)
    execution.script, execution.sql = script, sql
    return execution
