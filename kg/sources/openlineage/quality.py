"""Quality results. They come from checks alone, whatever became of the attempt."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from kg.model.codes import EvidenceKind, Outcome
from kg.model.digests import Id
from kg.model.runs import QualityResult
from kg.sources.openlineage.execution import Execution

_OUTCOMES = {"pass": Outcome.PASS, "fail": Outcome.FAIL, "skip": Outcome.SKIPPED}


def quality_results(attempt: Id, execution: Execution) -> Iterator[QualityResult]:
    last = execution.terminal or execution.events[-1]
    evidence = (last.evidence(execution.events, EvidenceKind.TEST_REPORT),)
    result = partial(QualityResult, produced_by=attempt, evidence=evidence, occurred_at=last.time)

    def figures(check: Mapping[str, Any]) -> dict[str, Any]:
        return {"name": check.get("name"), "threshold": check.get("expected"), "value": check.get("actual")}

    for test in execution.run_facets["test"].get("tests", ()):
        outcome = _OUTCOMES.get(test["status"].lower(), Outcome.MEASURED)
        yield result(metric=test.get("type") or test["name"], outcome=outcome, **figures(test))
    for datasets, endpoint in ((execution.inputs, execution.reading), (execution.outputs, execution.writing)):
        for dataset, facets in datasets.items():
            for check in facets["dataQualityAssertions"].get("assertions", ()):
                outcome = Outcome.PASS if check["success"] else Outcome.FAIL
                checked = endpoint(dataset, check.get("column") or None)
                yield result(metric=check["assertion"], outcome=outcome, checks=checked, **figures(check))
            whole = dict(facets["dataQualityMetrics"])
            for column, metrics in [*whole.pop("columnMetrics", {}).items(), (None, whole)]:
                for metric, value in metrics.items():
                    checked = endpoint(dataset, column)
                    yield result(metric=metric, outcome=Outcome.MEASURED, checks=checked, value=str(value))
