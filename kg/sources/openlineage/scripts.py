"""Reads the SQL that an attempt ran, against the datasets that its events name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from kg.model.codes import RunState
from kg.model.references import DatasetReference
from kg.sources.facts import AttemptFacts
from kg.sources.work import Listings, Reporter, Work
from kg.sql.dialects import UNKNOWN, dialect_named
from kg.sql.warehouse import Script, Warehouse, is_table, names_table

_MAKES_TABLES = re.compile(r"\b(create|into)\b", re.IGNORECASE)


def attach_scripts(attempts: Iterable[AttemptFacts]) -> None:
    """Attempts are read in the order in which they ended, so that a table's columns are known once it is created."""
    ours = (a for a in attempts if a.work.reports and a.work.reporter is not Reporter.BUILD_TOOL)
    ordered = sorted(ours, key=lambda attempt: attempt.work.reports[-1].order)
    tables = _RunTables(ordered)
    for attempt in ordered:
        _attach(attempt, tables)


def _last_name(dataset: DatasetReference) -> str:
    return dataset.name.rpartition(".")[2].casefold()


def _listed(attempt: AttemptFacts) -> Listings:
    listed: Listings = {}
    for part in (attempt.work, *attempt.statements):
        for dataset, listing in (*part.inputs.items(), *part.outputs.items()):
            listed.setdefault(dataset, {}).update(listing)
    return listed


def _namespace(datasets: Iterable[DatasetReference]) -> str | None:
    """The namespace in which the SQL ran, if the datasets leave no doubt of it."""
    namespaces = {dataset.namespace for dataset in datasets if is_table(dataset)}
    namespaces = {name for name in namespaces if dialect_named(name) is not UNKNOWN} or namespaces
    return next(iter(namespaces)) if len(namespaces) == 1 else None


class _RunTables:
    """The tables that any task of the run lists. They serve where a producer could not read a task's SQL."""

    def __init__(self, attempts: Sequence[AttemptFacts]) -> None:
        self.columns: dict[DatasetReference, tuple[str, ...]] = {}
        self._by_name: dict[str, dict[DatasetReference, None]] = defaultdict(dict)
        tables = (item for attempt in attempts for item in _listed(attempt).items() if is_table(item[0]))
        for dataset, listing in tables:
            self._by_name[_last_name(dataset)][dataset] = None
            if columns := listing.get("columns"):
                self.columns.setdefault(dataset, columns)
        self.namespace = _namespace(dataset for named in self._by_name.values() for dataset in named)

    def named_in(self, sql: str, namespace: str | None, besides: Iterable[DatasetReference]) -> list[DatasetReference]:
        words = set(re.findall(r"\w+", sql.casefold())) - set(map(_last_name, besides))
        return [d for word in sorted(words) for d in self._by_name.get(word, ()) if d.namespace == namespace]


def _attach(attempt: AttemptFacts, tables: _RunTables) -> None:
    own = attempt.work
    done = (s for s in attempt.statements if s.state is RunState.SUCCEEDED and s.query.strip())
    statements = sorted(done, key=lambda statement: (statement.reports[0].time, len(statement.name), statement.name))
    # An operator's statements repeat its own SQL. Those of a hook are all there is, and may share temporary tables.
    flat = "".join(own.query.split())
    others = (s.query.strip() for s in statements if "".join(s.query.split()).rstrip(";") not in flat)
    if own.is_stream or not (sql := ";\n".join(filter(None, [own.query.strip(), *others]))):
        return
    listed = _listed(attempt)
    tables.columns.update(
        (dataset, columns) for dataset, listing in listed.items() if (columns := listing.get("columns"))
    )
    if not (script := _read(sql, [own, *statements], listed, tables)):
        return
    if own.state is RunState.SUCCEEDED:
        tables.columns.update(script.created)
    if own.reporter is not Reporter.ORCHESTRATOR:
        own.script, own.sql = script, sql
        own.statement_reports = tuple(report for statement in statements for report in statement.reports)
    elif script.writes or _MAKES_TABLES.search(sql):
        attempt.work = _corrected(own, statements, sql, script, listed)
        attempt.statements = [statement for statement in attempt.statements if statement not in statements]
    else:
        # An operator that only queries may send the rows anywhere, and it alone knows where.
        own.script = Script(unresolved=script.unresolved) if script.unresolved else None


def _read(sql: str, parts: Sequence[Work], listed: Listings, tables: _RunTables) -> Script | None:
    """None where the namespace is not known, since a table's name alone identifies nothing."""
    # An engine lists all that it touched, often by path, so a further name would only be a second one for the same.
    is_engine = parts[0].reporter is Reporter.ENGINE
    namespace = None if is_engine else _namespace(listed) if listed else tables.namespace
    borrowed = tables.named_in(sql, namespace, listed)
    if not (listed or borrowed):
        return None
    stated = next(filter(None, (part.dialect for part in parts)), None)
    warehouse = Warehouse(namespace, stated or (parts[0].tool if is_engine else namespace))
    known = [*listed, *borrowed]
    for dataset in known:
        listing = listed.get(dataset, {})
        warehouse.add(dataset)
        for other in listing.get("other_names", ()):
            warehouse.add(dataset, tuple(other.name.split(".")))
        warehouse.describe(dataset, listing.get("columns") or tables.columns.get(dataset))
    databases = {d.name.partition(".")[0] for d in known if d.namespace == namespace and d.name.count(".") == 2}
    script = warehouse.read(sql, database=databases.pop() if len(databases) == 1 else None)
    # A task that lists nothing is placed beside the others only if it touches one of their tables.
    return script if listed or set(borrowed) & {*script.reads, *script.writes} else None


def _corrected(own: Work, statements: Sequence[Work], sql: str, script: Script, listed: Listings) -> Work:
    """Airflow lists a script's temporary tables too. One that it found a schema for is real."""

    def is_real(dataset: DatasetReference) -> bool:
        return bool(listed[dataset].get("columns")) or not (
            script.whole and is_table(dataset) and names_table(sql, dataset)
        )

    parts = [own, *statements]
    inputs = [dataset for part in parts for dataset in part.inputs if dataset in script.reads or is_real(dataset)]
    outputs = [dataset for part in parts for dataset in part.outputs if dataset in script.writes or is_real(dataset)]
    work = own.with_datasets([*inputs, *script.reads], [*outputs, *script.writes], statements)
    work.script, work.sql = script, sql
    return work
