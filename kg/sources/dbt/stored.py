"""An artifact as it is stored, for checking one that was redacted elsewhere."""

from typing import Annotated, Literal, Required

from pydantic import AfterValidator
from typing_extensions import TypedDict

from kg.model.documents import ROUTINE, WORK, Document
from kg.redaction.locations import clean_url
from kg.sources.dbt import artifacts
from kg.sources.dbt.artifacts import CATALOG, MANIFEST
from kg.sources.readmission import Count, Digest, Name, Prose, Setting, Time, conforming, sql, within

KINDS = artifacts.KINDS


class _Artifact(TypedDict, total=False):
    invocation: Required[Name]
    generated_at: Required[Time]
    schema: Required[Annotated[str, AfterValidator(clean_url)]]
    dbt_version: Required[Name | None]
    namespace: Name


class _Code(TypedDict, total=False):
    relation: list[Name]
    file: Name
    sql: str
    sql_digest: Digest
    is_python: bool
    refs: list[list[Name]]


class _Node(_Code, total=False):
    kind: Required[Name]
    name: Required[Name]
    path: Name
    depends: list[Name]
    classification: Name
    template: Digest
    database: Name
    literals: Name
    build: dict[Name, Name | bool]
    state_relation: list[Name]
    pre: list[str | None]
    post: list[str | None]
    description: Prose
    column_descriptions: list[tuple[Name, Prose]]
    tags: list[Setting]
    owner: list[Prose]
    contacts: list[Prose]
    added_columns: list[Name]
    unique_key: list[Name]
    compared: list[Name]
    partitioned_by: list[Name]
    updated_at: list[Name]
    macro_sql: Literal["reads", "writes"]
    hooks_write: bool
    is_blank: bool
    metric: Name
    attached: Name
    column: Name


class _Manifest(_Artifact):
    project: Name
    adapter: Name | None
    keeps_descriptions: bool
    nodes: dict[Name, _Node]


class _Batch(TypedDict):
    start: Time
    end: Time
    done: bool


class _Result(_Code, total=False):
    status: Required[Name]
    started_at: Time
    ended_at: Time
    failures: int
    rows: Count
    error_digest: Digest
    answer: Name
    query_id: Name
    no_op: bool
    batches: list[_Batch]
    resumed: bool


class _Command(_Artifact):
    command: Name
    target: Name | None


class _NoRun(_Command):
    ran: Literal[False]


class _Results(_Command):
    ran: Literal[True]
    retry: bool
    started_at: Time | None
    interval: tuple[Time | None, Time | None]
    vars: list[Setting] | None
    options: list[Setting]
    results: dict[Name, _Result]


class _Table(TypedDict):
    relation: list[Name]
    columns: list[Name]


class _Catalog(_Artifact):
    tables: list[_Table]


def readmitted(document: Document) -> Document:
    if document.kind == CATALOG:
        body = conforming(_Catalog, document.body)
    elif document.kind == MANIFEST:
        body = conforming(_Manifest, document.body)
        for node in body["nodes"].values():
            node |= {"sql": sql(node["sql"], body["adapter"])} if "sql" in node else {}
            for when in node.keys() & {"pre", "post"}:
                node[when] = [hook and sql(hook, body["adapter"]) for hook in node[when]]
    else:
        body = conforming(_Results if document.body.get("ran") else _NoRun, document.body)
        for result in body.get("results", {}).values():
            # The quotes that told the dialect are gone from the relation's name.
            result |= {"sql": sql(result["sql"], None, "bigquery")} if "sql" in result else {}
    if document.keys != (f"dbt:{body['invocation']}",):
        raise ValueError("its family is not that of its invocation")
    return within(document, body, ["dbt:"], ["dbt-", WORK, ROUTINE])
