"""Reads the SQL that an attempt ran, against the datasets that its events name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from kg.model.codes import Effect, RunState
from kg.model.documents import Document
from kg.model.references import DatasetReference
from kg.model.times import parse_time
from kg.sources.facts import AttemptFacts
from kg.sources.routines import Routines, Sent, State, with_routines
from kg.sources.work import Listings, Reporter, Work
from kg.sql.dialects import UNKNOWN, dialect_named
from kg.sql.ordering import ENDINGS
from kg.sql.routines import InForce
from kg.sql.splitting import joined, split
from kg.sql.warehouse import Change, Script, Unresolved, Warehouse, is_table, names_table

_MAKES_TABLES = re.compile(r"\b(create|into)\b", re.IGNORECASE)
_LEFT_BEHIND = "it is a temporary table that an attempt filled and left, and later SQL of that session may read it"
_UNPLACED = "the SQL moves rows, and no dataset says in which database it ran"
_STATES: dict[str, State] = {"COMPLETE": "done", "FAIL": "failed"}


def attach_scripts(attempts: Iterable[AttemptFacts], routines: Routines) -> None:
    """Attempts are read in the order in which they ended, so that a table's columns are known once it is created."""
    ours = (a for a in attempts if a.work.reports and a.work.reporter is not Reporter.BUILD_TOOL)
    ordered = sorted(ours, key=lambda attempt: attempt.work.reports[-1].order)
    tables = _RunTables(ordered, routines)
    for attempt in ordered:
        _attach(attempt, tables)


def with_its_routines(event: Document) -> Document:
    """The event, offering the routines that its SQL defines and reading those that it may run."""
    body = event.body
    facet = body["job"]["facets"].get("sql") if "run" in body else None
    if not facet or not facet.get("query"):
        return event
    listed = [DatasetReference(each["namespace"], each["name"]) for each in (*body["inputs"], *body["outputs"])]
    namespace = _namespace(listed) or _database_of(body["job"]["namespace"])
    dialect, state = facet.get("dialect") or namespace, _STATES.get(body["eventType"], "unknown")
    if state == "failed" and len(split(facet["query"], dialect_named(dialect))) > 1:
        # The statements before the one that failed may stand.
        state = "unknown"
    work = f"{body['run']['runId']} {facet['digest']}"
    return with_routines(
        event,
        [Sent(facet["query"], dialect, namespace, parse_time(body["eventTime"]), state, work=work, may_stand=True)],
    )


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


def _database_of(namespace: str) -> str | None:
    """The job's namespace, if that is a database's address. A bare word such as `spark` is only a team's label."""
    scheme, is_address, _ = namespace.partition("://")
    known = is_address and scheme != "spark" and dialect_named(scheme) is not UNKNOWN
    return namespace if known or namespace == "bigquery" else None


class _RunTables:
    """The tables that any task of the run lists. They serve where a producer could not read a task's SQL."""

    def __init__(self, attempts: Sequence[AttemptFacts], routines: Routines) -> None:
        self._routines = routines
        self.columns: dict[DatasetReference, tuple[str, ...]] = {}
        self._by_name: dict[str, dict[DatasetReference, None]] = defaultdict(dict)
        tables = (item for attempt in attempts for item in _listed(attempt).items() if is_table(item[0]))
        for dataset, listing in tables:
            self._by_name[_last_name(dataset)][dataset] = None
            if columns := listing.get("columns"):
                self.columns.setdefault(dataset, columns)
        self.namespace = _namespace(dataset for named in self._by_name.values() for dataset in named)

    def routines_for(self, parts: Sequence[Work], namespace: str | None) -> InForce:
        """Those in force while an attempt ran. What it defines itself counts from that statement on."""
        reports = [report for part in parts for report in part.reports]
        times, own = [report.time for report in reports], {report.document.digest for report in reports}
        return self._routines.at(namespace, min(times), max(times), besides=own)

    def learn(self, script: Script) -> None:
        """Keeps the known columns in step with a script that succeeded."""
        for change in script.changes:
            if change.dataset in self.columns and change.columns:
                self.columns[change.dataset] = change.columns
            elif change.effect is Effect.DROP:
                self.columns.pop(change.dataset, None)
        self.columns.update(script.created)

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
    if own.is_stream or not (sql := joined(filter(None, [own.query.strip(), *others]))):
        return
    listed = _listed(attempt)
    tables.columns.update(
        (dataset, columns) for dataset, listing in listed.items() if (columns := listing.get("columns"))
    )
    if not (script := _read(sql, [own, *statements], listed, tables)):
        if not listed and own.reporter is not Reporter.ENGINE and _moves_rows(sql, own.dialect):
            own.script = Script(unresolved=(Unresolved(_UNPLACED),))
        return
    if own.state is RunState.SUCCEEDED:
        tables.learn(script)
    elif statements and not own.query.strip():
        script = script.finished()
    if own.reporter is not Reporter.ORCHESTRATOR:
        own.script, own.sql = script, sql
        _unlist(own, script)
        own.statement_reports = tuple(report for statement in statements for report in statement.reports)
    elif script.writes or script.changes or script.rolls_back or _MAKES_TABLES.search(sql):
        attempt.work = _corrected(own, statements, sql, script, listed)
        attempt.statements = [statement for statement in attempt.statements if statement not in statements]
    else:
        # An operator that only queries may send the rows anywhere, and it alone knows where.
        own.script = Script(unresolved=script.unresolved) if script.unresolved else None


def _moves_rows(sql: str, dialect: str | None) -> bool:
    """Whether the SQL takes rows from one table to another, in whichever database it ran."""
    script = Warehouse("unknown", dialect).read(sql)
    moves_tables = any(part.moves_tables for part in script.unresolved)
    return moves_tables or any(flow.source != flow.target for flow in script.flows)


def _read(sql: str, parts: Sequence[Work], listed: Listings, tables: _RunTables) -> Script | None:
    """None where the namespace is not known, since a table's name alone identifies nothing."""
    own, stated = parts[0], next(filter(None, (part.dialect for part in parts)), None)
    if own.reporter is Reporter.ENGINE and listed:
        return _read_for_engine(sql, stated or own.tool, parts, listed, tables)
    database = _database_of(own.namespace)
    namespace = (
        (_namespace(listed) if any(map(is_table, listed)) else database) if listed else database or tables.namespace
    )
    borrowed = tables.named_in(sql, namespace, listed)
    if not (listed or namespace):
        return None
    routines = tables.routines_for(parts, namespace)
    script = _read_in(namespace, stated or namespace, sql, listed, borrowed, tables, routines)
    if script.bodies and (more := tables.named_in(" ".join([sql, *script.bodies]), namespace, listed)) != borrowed:
        script = _read_in(namespace, stated or namespace, sql, listed, borrowed := more, tables, routines)
    left = (Unresolved(_LEFT_BEHIND, table) for table in script.set_aside)
    script = replace(script, unresolved=(*script.unresolved, *left))
    # A statement such as DROP or TRUNCATE reads nothing, and producers often list nothing for it.
    only_changes = bool(script.changes) and all(change.renamed_from or not change.flows for change in script.changes)
    if own.reporter is Reporter.ENGINE:
        # An engine also repeats a query's SQL on the steps of it that write nothing.
        return script if only_changes and all(_can_stand_alone(change) for change in script.changes) else None
    # A task that lists nothing is placed beside the others only if it touches one of their tables, or only changes one.
    touches = set(borrowed) & {*script.reads, *script.writes}
    same_kind = dialect_named(stated) in (UNKNOWN, dialect_named(namespace))
    return (
        script
        if listed or database or touches or (script.bodies and same_kind) or (only_changes and same_kind)
        else None
    )


def _can_stand_alone(change: Change) -> bool:
    """Whether it is a change for which an engine may list no output."""
    return change.effect in (Effect.DROP, Effect.RENAME) or (not change.flows and change.effect is not Effect.UNKNOWN)


def _read_for_engine(sql: str, dialect: str, parts: Sequence[Work], listed: Listings, tables: _RunTables) -> Script:
    """An engine often lists a table by its path, so a further name may only be a second one for the same.

    A table that it left out is placed only where it lists all others just as the SQL names them, in one namespace.
    """
    script = _read_in(None, dialect, sql, listed, (), tables)
    namespace = _namespace(listed)
    named = {*script.reads, *(change.dataset for change in script.changes)}
    if namespace and all(d in named and is_table(d) and d.namespace == namespace for d in listed):
        depths = {dataset.name.count(".") + 1 for dataset in listed}
        if depths != {1}:
            placed = _read_in(namespace, dialect, sql, listed, (), tables)
            further = {*placed.reads, *placed.writes, *(change.dataset for change in placed.changes)} - set(listed)
            fit = all(depths == {dataset.name.count(".") + 1} for dataset in further)
            if further and fit and further.isdisjoint(flow.target for flow in placed.flows):
                script = placed
    outputs = {dataset for part in parts for dataset in part.outputs}
    if outputs:
        return script
    # An engine also repeats a query's SQL on the steps of it that write nothing.
    return replace(script, changes=script.changes if all(map(_can_stand_alone, script.changes)) else ())


def _read_in(
    namespace: str | None,
    dialect: str | None,
    sql: str,
    listed: Listings,
    borrowed: Sequence[DatasetReference],
    tables: _RunTables,
    routines: InForce | None = None,
) -> Script:
    warehouse = Warehouse(namespace, dialect)
    warehouse.use(routines or InForce())
    known = [*listed, *borrowed]
    for dataset in known:
        listing = listed.get(dataset, {})
        warehouse.add(dataset)
        for other in listing.get("other_names", ()):
            warehouse.add(dataset, tuple(other.name.split(".")))
        warehouse.describe(dataset, listing.get("columns") or tables.columns.get(dataset))
    databases = {d.name.partition(".")[0] for d in known if d.namespace == namespace and d.name.count(".") == 2}
    database = databases.pop() if len(databases) == 1 else None
    script = warehouse.read(sql, database=database)
    if not script.unresolved:
        return script
    # The schemas show the tables after the script, and an early statement may use a column that a later one ends.
    reshaping = [change for change in script.changes if change.sets or change.effect in ENDINGS]
    reshaped = {name for change in reshaping for name in (change.dataset, change.renamed_from)}
    for dataset in known:
        if dataset in reshaped and dataset in script.reads:
            warehouse.describe(dataset, None)
    again = warehouse.read(sql, database=database)
    gains = {flow for flow in script.flows if flow.source_column} < {flow for flow in again.flows if flow.source_column}
    return (
        replace(again, premises=script.premises) if gains and set(again.unresolved) < set(script.unresolved) else script
    )


def _got_no_rows(dataset: DatasetReference, sql: str, script: Script) -> bool:
    """Whether the SQL shows that a listed output was only dropped, or that its write was rolled back."""
    if dataset in script.writes or not script.whole:
        return False
    effects = {change.effect for change in script.changes if change.dataset == dataset}
    return effects == {Effect.DROP} or (script.rolls_back and is_table(dataset) and names_table(sql, dataset))


def _unlist(work: Work, script: Script) -> None:
    """Keeps such an output from counting as written."""
    for dataset, listing in work.outputs.items():
        if _got_no_rows(dataset, work.sql, script):
            listing.update({"dropped": True, "change": None})


def _corrected(own: Work, statements: Sequence[Work], sql: str, script: Script, listed: Listings) -> Work:
    """Airflow lists a script's temporary tables too. One that it found a schema for is real."""

    def is_real(dataset: DatasetReference) -> bool:
        return bool(listed[dataset].get("columns")) or not (
            script.whole and is_table(dataset) and names_table(sql, dataset)
        )

    parts = [own, *statements]
    inputs = [dataset for part in parts for dataset in part.inputs if dataset in script.reads or is_real(dataset)]
    outputs = [dataset for part in parts for dataset in part.outputs if dataset in script.writes or is_real(dataset)]
    outputs = [dataset for dataset in outputs if not _got_no_rows(dataset, sql, script)]
    work = own.with_datasets([*inputs, *script.reads], [*outputs, *script.writes], statements)
    work.script, work.sql = script, sql
    return work
