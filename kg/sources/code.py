"""The redacted SQL that an edge was read from, out of the documents that its evidence cites.

Nothing is stored for this. The SQL is found by the digest that the edge holds, so it is that run's and no other's.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kg.model.assertions import LineageAssertion
from kg.model.digests import digest_text
from kg.model.documents import Document
from kg.model.grouping import grouped
from kg.sources.dbt.artifacts import MANIFEST, RESULTS
from kg.sources.logs import definitions
from kg.sources.routines import defined_in
from kg.sql.mentions import mentioned
from kg.sql.routines import Routine, body_of
from kg.sql.splitting import joined


class Code(NamedTuple):
    sql: str
    dialect: str | None
    file: str | None = None
    query_is_target: bool = False
    """Its last bare query was written to the edge's target, as a dbt model's is."""
    routine: Routine | None = None
    is_logged: bool = False
    """Its numbers were taken out too."""


def code_behind(edge: LineageAssertion, task: str | None, documents: Sequence[Document]) -> list[Code]:
    """The work's own SQL, and then the routines that it ran. `task` is the name of the edge's maker."""
    own = [*_of_node(edge, task, documents)] or [*_of_events(edge, documents), *_of_log(edge, documents)]
    return [*own, *_routines(own, documents)]


def _of_node(edge: LineageAssertion, task: str | None, documents: Sequence[Document]) -> Iterator[Code]:
    """The manifest has the file and the hooks. Without one, the run results have the SQL."""
    parts = (
        (d, part) for kind, part in ((MANIFEST, "nodes"), (RESULTS, "results")) for d in documents if d.kind == kind
    )
    nodes = [(d.body[part].get(task) or {}, d.body.get("adapter")) for d, part in parts]
    ran = next((n["sql"] for n, _ in nodes if n.get("sql") and n.get("sql_digest") == edge.logic_digest), None)
    if ran:
        node, dialect = nodes[0][0], nodes[0][1] or edge.target.dataset.namespace
        relation = ".".join(node.get("relation") or ()).casefold()
        is_own = relation in ("", edge.target.dataset.name.casefold())
        yield Code(ran, dialect, node.get("path"), is_own)
        if hooks := joined(filter(None, (*node.get("pre", ()), *node.get("post", ())))):
            yield Code(hooks, dialect, node.get("path"))


def _of_events(edge: LineageAssertion, documents: Sequence[Document]) -> Iterator[Code]:
    """The attempt's own SQL, and that of the statements which it completed."""
    events = [d.body for d in documents if "run" in d.body and d.body.get("job", {}).get("facets", {}).get("sql")]
    deciding = {d.body["run"]["runId"] for d in documents if "run" in d.body and d.digest in _first_cited(edge)}
    found: dict[str, Code] = {}
    for event in sorted(events, key=lambda event: event["eventTime"]):
        facets = event["job"]["facets"]
        sql, place = facets["sql"], facets.get("sourceCodeLocation", {})
        is_own = sql.get("digest") == edge.logic_digest
        is_statement = event["run"]["runId"] not in deciding and event.get("eventType") == "COMPLETE"
        if sql.get("query") and (is_own or is_statement):
            is_model = is_own and "dbt" in event.get("producer", "") and len(event["outputs"]) == 1
            file = place.get("path") or place.get("url")
            code = Code(sql["query"], sql.get("dialect") or edge.target.dataset.namespace, file, is_model)
            found[code.sql] = max(code, found.get(code.sql, code), key=lambda c: (c.query_is_target, bool(c.file)))
    return iter(found.values())


def _first_cited(edge: LineageAssertion) -> set[str | None]:
    return {cited.digest for cited in edge.evidence}


def _of_log(edge: LineageAssertion, documents: Sequence[Document]) -> Iterator[Code]:
    """A log's document lists its statements in nested lists, whose shape differs by vendor."""

    def texts(value: object) -> Iterator[str]:
        if isinstance(value, str):
            yield value
        elif isinstance(value, list):
            yield from (text for item in value for text in texts(item))

    for sql in dict.fromkeys(text for d in documents for text in texts(d.body.get("statements"))):
        if digest_text(sql) == edge.logic_digest:
            yield Code(sql, edge.target.dataset.namespace, is_logged=True)


def _routines(own: Sequence[Code], documents: Sequence[Document]) -> Iterator[Code]:
    """A name that the cited documents define in two ways is left out, since either may have run."""
    defined = {routine: document for document in documents for routine in defined_in(document)}
    by_name = grouped(defined, lambda routine: (routine.name, routine.table))
    waiting = [same[0] for same in by_name.values() if len({routine.sql for routine in same}) == 1]
    names = {name for code in own for name in mentioned(code.sql)}
    while called := [routine for routine in waiting if routine.key in names]:
        waiting = [routine for routine in waiting if routine not in called]
        for routine in called:
            document = defined[routine]
            names.update(mentioned(body := body_of(routine)))
            file = document.body["name"] if "sql" in document.body else None
            yield Code(body, routine.dialect, file, routine=routine, is_logged=document.kind == definitions.KIND)
