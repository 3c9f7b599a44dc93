"""`dbt retry` starts a new invocation, and says nothing of the one that it follows."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from kg.model.codes import RunKind
from kg.model.digests import Id
from kg.model.documents import Document
from kg.model.references import Unknown
from kg.model.runs import run_iri
from kg.sources.dbt.artifacts import RESULTS
from kg.sources.dbt.invocation import time_of
from kg.sources.dbt.results import FAILURES
from kg.sources.dbt.runs import is_dbt_run
from kg.sources.openlineage import topics
from kg.sources.openlineage.envelope import KIND
from kg.sources.openlineage.execution import Event
from kg.sources.openlineage.runs import Succession
from kg.sources.openlineage.structure import run_trees

RULE = "dbt-retry: the latest earlier invocation that left exactly these nodes unfinished"
_NONE_KNOWN = Unknown("no earlier run results that left these nodes unfinished have arrived")


def _nodes(outcomes: Mapping[str, Any], statuses: Sequence[str] | None = None) -> set[str]:
    """Hooks run again whatever became of them, and only some versions retry exposures."""
    return {
        name
        for name, result in outcomes.items()
        if not name.startswith(("operation.", "exposure.")) and (statuses is None or result["status"] in statuses)
    }


def succession(results: Document, around: Sequence[Document]) -> Succession | None:
    if not results.body["retry"]:
        return None
    retried, time = _nodes(results.body["results"]), time_of(results)
    earlier = [
        document
        for document in around
        if document.kind == RESULTS
        and document.offers
        and document.body["invocation"] != results.body["invocation"]
        and timedelta() < time - time_of(document) < timedelta(days=topics.RETRY_DAYS - 1)
        and _nodes(document.body["results"], (*FAILURES, "skipped")) == retried
    ]
    if not earlier:
        return Succession(RunKind.RERUN, _NONE_KNOWN)
    invocation = max(earlier, key=lambda document: (time_of(document), document.digest)).body["invocation"]
    return Succession(RunKind.RERUN, _run_of(invocation, around), RULE)


def _run_of(invocation: str, around: Sequence[Document]) -> Id:
    """A run goes by its root's runId if it has events."""
    events = [Event(d) for d in around if d.kind == KIND and f"dbt:{invocation}" in d.keys]
    return next((tree.iri for tree in run_trees(events) if is_dbt_run(tree)), run_iri(invocation))
