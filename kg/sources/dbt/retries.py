"""`dbt retry` starts a new invocation, and says nothing of the one that it follows."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

from kg.model.codes import RunKind
from kg.model.documents import Document
from kg.model.manifests import COMMAND
from kg.model.references import Unknown
from kg.model.runs import run_iri
from kg.sources import dbtresources
from kg.sources.dbt.artifacts import RESULTS
from kg.sources.dbt.invocation import Invocation, time_of
from kg.sources.dbt.results import FAILURES
from kg.sources.dbt.runs import is_dbt_run
from kg.sources.facts import Succession

RULE = "dbt-retry: the latest earlier invocation that left exactly these nodes unfinished"
_NONE_KNOWN = Unknown("no earlier run results that left these nodes unfinished have arrived")


def _nodes(outcomes: Mapping[str, Any], statuses: Sequence[str] | None = None) -> set[str]:
    """Hooks run again whatever became of them, and only some versions retry exposures."""
    return {
        name
        for name, result in outcomes.items()
        if not name.startswith(("operation.", "exposure.")) and (statuses is None or result["status"] in statuses)
    }


def succession(results: Document, invocation: Invocation) -> Succession | None:
    if not results.body["retry"]:
        return None
    retried, time = _nodes(results.body["results"]), time_of(results)
    earlier = [
        document
        for document in invocation.around
        if document.kind == RESULTS
        and dbtresources.runs(document.body["generated_at"]) in document.offers
        and document.body["invocation"] != results.body["invocation"]
        and timedelta() < time - time_of(document) < timedelta(days=dbtresources.RETRY_DAYS - 1)
        and _nodes(document.body["results"], (*FAILURES, "skipped")) == retried
    ]
    if not earlier:
        return Succession(RunKind.RERUN, _NONE_KNOWN)
    earlier_id = max(earlier, key=lambda document: (time_of(document), document.digest)).body["invocation"]
    # A run that another source reports goes by that source's id.
    reported = invocation.family.facts_of([d for d in invocation.around if f"dbt:{earlier_id}" in d.keys]).runs
    sealed = [run for run in reported if run.work.tool == COMMAND]
    known = next((run.iri for run in (*sealed, *filter(is_dbt_run, reported))), run_iri(earlier_id))
    return Succession(RunKind.RERUN, known, RULE)
