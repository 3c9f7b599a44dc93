"""The allow-list: the parts of each artifact that are read. Whatever is not named here is dropped."""

from typing import Any, Required

from typing_extensions import TypedDict

from kg.sources.allowlist import Text

MANIFEST, RESULTS, CATALOG = "dbt-manifest", "dbt-run-results", "dbt-catalog"
KINDS = (MANIFEST, RESULTS, CATALOG)


class Metadata(TypedDict, total=False):
    dbt_schema_version: Required[str]
    generated_at: Required[str]
    dbt_version: str | None
    invocation_id: str | None
    invocation_started_at: str | None
    adapter_type: str | None
    project_name: str | None
    project_id: str | None


class Labels(TypedDict, total=False):
    tags: list[str] | str | None
    meta: dict[str, Any] | None


class Column(Labels, total=False):
    name: str | None
    description: str | None
    config: Labels | None


class Dependencies(TypedDict, total=False):
    nodes: list[str] | None
    macros: list[str] | None


class TestMetadata(TypedDict, total=False):
    name: str | None
    kwargs: dict[str, Any] | None


class Owner(TypedDict, total=False):
    name: str | None
    email: str | list[str] | None


class Group(TypedDict, total=False):
    name: Required[Text]
    owner: Owner | None


class StateRelation(TypedDict, total=False):
    relation_name: str | None


class Node(Labels, total=False):
    """A model, seed, snapshot, test, hook, source or exposure. Before dbt 1.3, `code` was called `sql`."""

    name: Required[Text]
    resource_type: Required[Text]
    description: str | None
    package_name: str | None
    original_file_path: str | None
    database: str | None
    schema: str | None
    alias: str | None
    identifier: str | None
    relation_name: str | None
    source_name: str | None
    source_meta: dict[str, Any] | None
    version: Any
    latest_version: Any
    language: str | None
    checksum: dict[str, Any] | None
    config: dict[str, Any] | None
    columns: dict[str, Column] | None
    depends_on: Dependencies | None
    raw_code: str | None
    raw_sql: str | None
    compiled_code: str | None
    compiled_sql: str | None
    test_metadata: TestMetadata | None
    attached_node: str | None
    column_name: str | None
    type: str | None
    owner: Owner | None
    group: str | None
    defer_relation: StateRelation | None


class Macro(TypedDict, total=False):
    macro_sql: str | None
    depends_on: Dependencies | None


class Manifest(TypedDict, total=False):
    nodes: Required[dict[Text, Node]]
    sources: dict[Text, Node] | None
    exposures: dict[Text, Node] | None
    groups: dict[str, Group] | None
    macros: dict[str, Macro] | None


class Timing(TypedDict, total=False):
    name: str | None
    started_at: str | None
    completed_at: str | None


class Batches(TypedDict, total=False):
    successful: list[tuple[str, str]] | None
    failed: list[tuple[str, str]] | None


class Result(TypedDict, total=False):
    unique_id: Required[Text]
    status: Required[str]
    timing: list[Timing] | None
    message: Any
    failures: int | None
    adapter_response: dict[str, Any] | None
    compiled_code: str | None
    relation_name: str | None
    batch_results: Batches | None


class Results(TypedDict, total=False):
    results: Required[list[Result]]
    args: dict[str, Any] | None


class CatalogColumn(TypedDict):
    name: Text
    index: int


class CatalogName(TypedDict, total=False):
    database: str | None
    schema: str | None
    name: Required[Text]


class CatalogTable(TypedDict):
    metadata: CatalogName
    columns: dict[str, CatalogColumn]


class Catalog(TypedDict, total=False):
    nodes: Required[dict[str, CatalogTable]]
    sources: dict[str, CatalogTable] | None
