"""Tells which events of a large run bear on each other, so that one more is derived without all its siblings.

A *plain child* reports to a parent, starts no run of its own, and has no SQL and nothing of dbt's. Its records depend
on the parent's events, and on the siblings that it is tied to:

- those with its runId, which make one attempt;
- those with its job and mapped index, which are numbered as the attempts of one task;
- in Spark, those that write the same table, which may be one nested write.

Code that makes one attempt's records depend on another attempt must add a tie here, or rule those events out.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from kg.model.digests import digest_json
from kg.model.documents import Document
from kg.model.manifests import PinItem, Supplement
from kg.model.record import Record
from kg.model.runs import Run
from kg.sources.openlineage.execution import Event, Execution

_SIBLINGS = "~siblings:"
"""It sorts after every other key, so it names a family only where `siblings_of_all` says so."""


def tied(document: Document) -> Document:
    """The event with its ties. One that has none makes its whole family be derived together."""
    if "run" not in document.body or document.reads:
        return document
    event = Execution.of([Event(document)])
    facets = event.run_facets
    if event.job_facets["sql"] or event.is_statement or event.integration == "dbt" or facets["dbt_run"]:
        return document
    if facets["airflowState"]:
        # The DAG's word on a task is weighed against all the indexes of that task.
        return document
    is_child = bool(facets["parent"]) and not event.is_pipeline
    parent = facets["parent"]["run"]["runId"] if is_child else event.id
    index = event.map_index if (event.map_index or 0) >= 0 else None
    outputs = document.body["outputs"] if event.integration == "spark" else ()
    shared = [[event.name, index], *(_table(output) for output in outputs)]
    ties = [_tie(parent, part) for part in shared]
    if not is_child:
        return replace(document, ties=(parent_tie(f"run:{parent}"), *ties))
    # The run takes these from whichever child sorts first, so siblings must agree on them.
    dag_run = {name: event.airflow.get("dagRun", {}).get(name) for name in ("run_id", "run_type", "clear_number")}
    siblings = _SIBLINGS + digest_json([facets["parent"], dag_run, event.integration, document.keys[1:]])[-24:]
    # The last tie is this event's alone, and sorts the siblings by time.
    ties += _tie(event.id), f"{siblings} {document.body['eventTime']} {document.digest[-8:]}"
    return replace(document, keys=(*document.keys, siblings), ties=tuple(ties))


def _table(output: Mapping[str, str]) -> str:
    """Spellings of one dataset's name differ in case and in their slashes."""
    return output["name"].casefold().rstrip("/").rpartition("/")[2]


def _tie(*parts: object) -> str:
    return digest_json(parts)[-16:]


def parent_tie(key: str) -> str:
    """The tie of a parent's own events, from the key of its run."""
    return _tie("parent", key)


def siblings_of(document: Document) -> str | None:
    """The key that a plain child shares with its siblings. Its second key is that of its parent's run."""
    return document.keys[-1] if document.keys[-1].startswith(_SIBLINGS) else None


def siblings_of_all(documents: Sequence[Document]) -> str | None:
    """That key, if the documents are only plain children that share it, and their parent's own events."""
    children = [document for document in documents if siblings_of(document)]
    if len({document.keys[1:] for document in children}) != 1:
        return None
    parent = parent_tie(children[0].keys[1])
    is_whole = all(siblings_of(document) or document.ties[:1] == (parent,) for document in documents)
    return siblings_of(children[0]) if is_whole else None


def is_of_the_run(record: Record) -> bool:
    """Whether any child can have a say in the record. A pin item is credited to the first event that states it."""
    if isinstance(record, Supplement):
        return any(item is not PinItem.LOGIC for item, _ in record.pin.entries)
    return isinstance(record, Run)
