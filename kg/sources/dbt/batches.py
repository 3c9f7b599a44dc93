"""A microbatch model runs once for each interval, and each batch is committed by itself."""

from collections.abc import Iterator

from kg.model.codes import RunState
from kg.model.documents import Document
from kg.model.references import Interval
from kg.model.times import parse_time
from kg.sources.dbt.attempts import Corrections
from kg.sources.dbt.runs import node_reports
from kg.sources.facts import AttemptFacts
from kg.sources.work import Reporter, Work


def batch_attempts(whole: AttemptFacts, results: Document, corrections: Corrections) -> Iterator[AttemptFacts]:
    """An indexed attempt for each batch. Where the model failed as a whole, those that succeeded hold its writes."""
    result = results.body["results"].get(whole.task, {})
    is_partial = result.get("status") == "partial success"
    # Where the batches are not listed, one attempt stands for all that succeeded.
    batches = result.get("batches") or ([{"done": True}] if is_partial else [])
    for index, batch in enumerate(batches):
        state = RunState.SUCCEEDED if batch["done"] else RunState.FAILED
        name, end = f"{whole.task} (batch {index})", result.get("ended_at", results.body["generated_at"])
        work = Work(
            f"{results.body['invocation']}/{whole.task}/{index}",
            whole.work.namespace,
            whole.task,
            node_reports(results, name, result.get("started_at"), state, end),
            reporter=Reporter.BUILD_TOOL,
            invocation=whole.work.invocation,
            interval=Interval(parse_time(batch["start"]), parse_time(batch["end"])) if "start" in batch else None,
        )
        attempt = AttemptFacts(work, whole.task, index)
        if is_partial and batch["done"]:
            corrections.apply_to_batch(attempt, first=index == 0, last=0 < index == len(batches) - 1)
        yield attempt
