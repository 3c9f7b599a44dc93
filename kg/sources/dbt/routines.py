"""Lets models and hooks call the routines that other documents, or the command's own first hooks, define."""

from collections.abc import Iterable
from functools import reduce

from kg.model.documents import Document
from kg.model.times import parse_time
from kg.sources.dbt.invocation import Invocation, time_of
from kg.sources.dbt.nodes import Node
from kg.sources.dbt.results import FAILURES
from kg.sources.routines import Routines, reading_routines
from kg.sql.mentions import mentioned
from kg.sql.routines import InForce, applied, definitions_in


def with_its_routines(artifact: Document) -> Document:
    """The artifact, reading the routines that its SQL may call, and the triggers on the tables that it adds to."""
    names: set[str] = set()
    for node in (artifact.body.get("nodes") or artifact.body.get("results") or {}).values():
        for sql in filter(None, [node.get("sql"), *node.get("pre", ()), *node.get("post", ())]):
            names |= mentioned(sql)
        if node.get("classification") in ("incremental", "snapshot"):
            names.update(part.lower() for part in (node.get("relation") or ())[-1:])
    return reading_routines(artifact, names, time_of(artifact))


class BuildRoutines:
    def __init__(self, invocation: Invocation, namespace: str, nodes: Iterable[Node]) -> None:
        self._invocation, self._namespace = invocation, namespace
        self._routines = Routines(invocation.around)
        self._attempts = {attempt.task: attempt for attempt in invocation.attempts}
        hooks = (n for n in nodes if n.kind == "operation" and "on-run-start" in n.id and not self._failed(n))
        self._first = [change for hook in hooks for change in definitions_in(hook.sql or "", invocation.adapter)]

    def _failed(self, node: Node) -> bool:
        return self._invocation.outcomes.get(node.id, {}).get("status") in (*FAILURES, "skipped")

    def of(self, node: Node) -> InForce:
        """Those in force while the node ran, or else when the artifacts were written."""
        outcome, attempt = self._invocation.outcomes.get(node.id, {}), self._attempts.get(node.id)
        reports = [r for work in (attempt.work, *attempt.statements) for r in work.reports] if attempt else []
        times = [parse_time(outcome[key]) for key in ("started_at", "ended_at") if key in outcome]
        times = times or [report.time for report in reports] or list(map(time_of, self._invocation.artifacts))
        if not times:
            return InForce()
        own = {report.document.digest for report in reports}
        found = self._routines.at(self._namespace, min(times), max(times), besides=own)
        if not self._first or "on-run-start" in node.id:
            return found
        return InForce({r: found.evidence.get(r, ()) for r in reduce(applied, self._first, list(found.evidence))})
