"""Reads the SQL that an attempt ran, against the datasets that its events name."""

import re
from collections.abc import Sequence

from kg.importers.openlineage.execution import Execution, Facets, Producer, dataset_of
from kg.importers.openlineage.structure import RunTree, Try
from kg.importers.sql.dialects import UNKNOWN, dialect_named
from kg.importers.sql.warehouse import Script, Warehouse
from kg.model.codes import RunState
from kg.model.references import DatasetReference

_Columns = dict[DatasetReference, tuple[str, ...]]


def attach_scripts(tree: RunTree) -> None:
    """In the order in which the attempts ended, so that a table's columns are known once a task has created it."""
    learned: _Columns = {}
    tries = [attempt for attempt in tree.tries if attempt.execution.events and not attempt.execution.is_dbt]
    for attempt in sorted(tries, key=lambda attempt: attempt.execution.events[-1].order):
        _attach(attempt, learned)
        if attempt.execution.script and attempt.execution.state is RunState.SUCCEEDED:
            learned |= attempt.execution.script.created


def query_of(execution: Execution) -> str:
    return str(execution.job_facets["sql"].get("query", "")).strip()


def names_table(sql: str, dataset: DatasetReference) -> bool:
    table = re.split(r"[./]", dataset.name)[-1]
    return bool(table and re.search(rf"(?<!\w){re.escape(table)}(?!\w)", sql, re.IGNORECASE))


def _attach(attempt: Try, learned: _Columns) -> None:
    own = attempt.execution
    done = (s for s in attempt.statements if s.state is RunState.SUCCEEDED and query_of(s))
    statements = sorted(done, key=lambda statement: (statement.events[0].time, len(statement.name), statement.name))
    # An operator's statements repeat its own SQL. Those of a hook are all there is, and may share temporary tables.
    flat = "".join(query_of(own).split())
    others = (query_of(s) for s in statements if "".join(query_of(s).split()).rstrip(";") not in flat)
    if own.is_stream or not (sql := ";\n".join(filter(None, [query_of(own), *others]))):
        return
    parts = [own, *statements]
    listed = {dataset: Facets() for part in parts for dataset in (*part.inputs, *part.outputs)}
    for dataset, facets in (item for part in parts for item in (*part.inputs.items(), *part.outputs.items())):
        listed[dataset].update(facets)
    if not listed:
        # With no dataset there is no namespace, and a table's name alone identifies nothing.
        return
    script = _read(sql, parts, listed, learned)
    if own.producer is Producer.AIRFLOW:
        attempt.execution = _corrected(own, statements, sql, script, listed)
        attempt.statements = [statement for statement in attempt.statements if statement not in statements]
    elif script.flows:
        own.script, own.sql = script, sql
        own.also = tuple(event for statement in statements for event in statement.events)


def _read(sql: str, parts: Sequence[Execution], listed: dict[DatasetReference, Facets], learned: _Columns) -> Script:
    tables = [dataset for dataset in listed if "/" not in dataset.name]
    namespaces = {dataset.namespace for dataset in tables}
    namespaces = {name for name in namespaces if dialect_named(name) is not UNKNOWN} or namespaces
    namespace = next(iter(namespaces)) if len(namespaces) == 1 else None
    stated = next(filter(None, (part.job_facets["sql"].get("dialect") for part in parts)), None)
    # An engine lists all that it touched, often by path, so a further name would only be a second one for the same.
    is_engine = parts[0].producer is Producer.ENGINE
    dialect = stated or (parts[0].integration if is_engine else namespace)
    warehouse = Warehouse(None if is_engine else namespace, dialect)
    for dataset, facets in listed.items():
        warehouse.add(dataset)
        for other in facets["symlinks"].get("identifiers", ()):
            warehouse.add(dataset, tuple(dataset_of(other).name.split(".")))
        warehouse.describe(dataset, [f["name"] for f in facets["schema"].get("fields", ())] or learned.get(dataset))
    databases = {d.name.partition(".")[0] for d in tables if d.namespace == namespace and d.name.count(".") == 2}
    return warehouse.read(sql, database=databases.pop() if len(databases) == 1 else None)


def _corrected(
    own: Execution, statements: Sequence[Execution], sql: str, script: Script, listed: dict[DatasetReference, Facets]
) -> Execution:
    """Airflow lists a script's temporary tables too. One that it found a schema for is real."""

    def is_real(dataset: DatasetReference) -> bool:
        return not script.whole or bool(listed[dataset]["schema"].get("fields")) or not names_table(sql, dataset)

    parts = [own, *statements]
    inputs = [dataset for part in parts for dataset in part.inputs if dataset in script.reads or is_real(dataset)]
    outputs = [dataset for part in parts for dataset in part.outputs if dataset in script.writes or is_real(dataset)]
    execution = own.with_datasets([*inputs, *script.reads], [*outputs, *script.writes], statements=statements)
    execution.script, execution.sql = script, sql
    return execution
