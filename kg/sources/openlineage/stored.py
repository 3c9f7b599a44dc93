"""An event as it is stored, for checking one that was redacted elsewhere."""

from typing import Annotated, Any, Literal, Required

from pydantic import AfterValidator
from typing_extensions import TypedDict

from kg.model.documents import Document
from kg.sources.allowlist import Json
from kg.sources.openlineage import facets
from kg.sources.openlineage.envelope import KIND, document_of, scheme_of
from kg.sources.openlineage.execution import EVENT_TYPES
from kg.sources.openlineage.redaction import redact
from kg.sources.readmission import Count, Digest, Name, Prose, Setting, Time, conforming, sql

KINDS = (KIND,)


class _Named(facets.Identifier):
    facets: dict[str, Json | None]


class _Run(facets.RunId):
    facets: dict[str, Json]


class _AnyEvent(TypedDict, total=False):
    eventTime: Required[Time]
    producer: facets.Url
    schemaURL: facets.Url


class _DatasetEvent(_AnyEvent):
    dataset: _Named


class _JobEvent(_AnyEvent):
    inputs: list[_Named]
    outputs: list[_Named]
    job: _Named


class _RunEvent(_JobEvent):
    run: _Run
    eventType: str


class _Digested(TypedDict):
    digest: Digest


class _Sql(facets.Sql, _Digested):
    pass


class _Settings(TypedDict):
    settings: list[Setting]


class _Failed(TypedDict):
    failed: Count


class _Tags(TypedDict):
    tags: list[Setting]


class _Subset(TypedDict):
    text: Prose
    partitions: list[Name]


class _Schema(facets.Schema, total=False):
    from_catalog: Literal[True]


def _lacking(*keys: str) -> AfterValidator:
    def check(part: Json) -> Json:
        if not part.keys().isdisjoint(keys):
            raise ValueError(f"a stored event has no {' or '.join(keys)} here")
        return part

    return AfterValidator(check)


class _DagRun(facets.DagRun, total=False):
    settings: list[Setting]


class _Task(TypedDict, total=False):
    task_id: str
    operator_class: str
    inlets: bool
    outlets: bool


class _Airflow(TypedDict, total=False):
    dag: facets.Dag
    dagRun: Annotated[_DagRun, _lacking("conf")]
    task: _Task
    taskInstance: facets.TaskInstance


class _Incremental(facets.DbtIncremental):
    keyed: bool
    partitioned: bool


class _DbtConfig(TypedDict, total=False):
    materialized: str
    incremental: Annotated[_Incremental, _lacking("unique_key", "partition_by")]


class _DbtModel(TypedDict, total=False):
    config: _DbtConfig


_STORED: dict[Any, Any] = {
    facets.Parameters: _Settings,
    facets.ErrorMessage: _Digested,
    facets.SourceCode: _Digested,
    facets.ExtractionError: _Failed,
    facets.AirflowRun: _Airflow,
    facets.Tags: _Tags,
    facets.Subset: _Subset,
    facets.DbtModel: _DbtModel,
}
"""By the shape of a facet as it is sent. Redacting any other facet a second time changes nothing."""


def readmitted(document: Document) -> Document:
    """The routines that it defines are found anew, in its SQL."""
    sent = {key: part for key, part in document.body.items() if key != "routines"}
    body = conforming(_RunEvent if "run" in sent else _JobEvent if "job" in sent else _DatasetEvent, sent)
    if body.get("eventType", "OTHER") not in EVENT_TYPES:
        raise ValueError(f"eventType is none of {', '.join(EVENT_TYPES)}")
    datasets = [body["dataset"]] if "dataset" in body else [*body["inputs"], *body["outputs"]]
    owners = [
        (body[key], known) for key, known in (("run", facets.RUN_FACETS), ("job", facets.JOB_FACETS)) if key in body
    ]
    for owner, known in [*owners, *((dataset, facets.DATASET_FACETS) for dataset in datasets)]:
        for name, facet in owner["facets"].items():
            if name not in known:
                raise ValueError(f"no facet {name[:80]!r} is ever stored")
            if facet is not None:
                owner["facets"][name] = _facet(name, known[name], facet, scheme_of(datasets))
    return document_of(body, document.digest, document.source, document.line)


def _facet(name: str, shape: Any, facet: Json, dialect: str | None) -> Json:
    stored: Json
    if shape in _STORED:
        stored = conforming(_STORED[shape], facet)
    elif shape is facets.Sql:
        stored = conforming(_Sql, facet)
        stored["query"] = sql(stored["query"], stored.get("dialect") or dialect)
    elif shape is facets.Schema:
        # Only the descriptions, which are gone, told whether it came from a catalog.
        marked = conforming(_Schema, facet).keys() & {"from_catalog"}
        fields = redact(name, shape, facet, dialect)
        stored = {key: part for key, part in fields.items() if key != "from_catalog"} | dict.fromkeys(marked, True)
    else:
        stored = redact(name, shape, facet, dialect)
    return stored
